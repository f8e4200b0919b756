/* folder.h: a folder of this host to a tar archive, and back. Both change the working directory. */
#pragma once

#include <warmbox/error.h>

/* Writes the folder's files, folders and links. Anything else is left out, with a warning. */
int folder_pack(const char *path, int tar_fd, struct wb_error *err);
/* The archive is hostile: nothing is written outside the folder or through a link, and no device,
 * owner or set-id bit is made. Stops at the first entry that it refuses. */
int folder_unpack(int tar_fd, const char *path, struct wb_error *err);
