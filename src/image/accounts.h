/* accounts.h: gives an image the user that commands run as. */
#pragma once

#include "base/buffer.h"

#define ACCOUNTS_MAX_BYTES ((size_t)1024 * 1024) /* of each of the image's two files */

/* Each appends to `out` a file of /etc in which `user` has the id 1000, and that is otherwise the
 * image's `file`, or a minimal one for "". */
void accounts_passwd(struct buffer *out, const char *file, const char *shell);
void accounts_group(struct buffer *out, const char *file);
