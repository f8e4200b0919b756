/* xattrs.h: a file's `user.` attributes, as an entry holds them. Both fail with errno. */
#pragma once

#include "wire/entry.h"

/* Stops once they are larger than ENTRY_MAX_XATTRS, which entry_write refuses. */
int xattrs_read(int fd, struct buffer *out);
/* Makes the file's equal to the entry's. `is_new` spares the search for others. */
int xattrs_write(int fd, const struct entry *entry, bool is_new);
