/* destination.h: the folder that is being unpacked into, and the folders beneath it.
 *
 * No path leads out of it: one that tries fails with EXDEV. Folders are kept writable while the
 * work lasts, and get their modes and times at the end. Paths are clean, and failures set errno. */
#pragma once

#include <stddef.h>

#include <warmbox/error.h>

#include "wire/entry.h"

struct destination {
    int root_fd;
    struct folder_setting *settings;
    size_t count, capacity;
};

/* Makes the folder if it is missing. It can be closed even if this fails. */
int destination_open(struct destination *destination, const char *path);
/* Applies the folders' modes and times, and releases everything. */
int destination_close(struct destination *destination, struct wb_error *err);

/* Opens a folder that exists, as O_PATH. */
int destination_find(const struct destination *destination, const char *path);
/* The same for writing into it: makes what is missing, and unlocks what is read-only. */
int destination_enter(struct destination *destination, const char *path);
/* Notes the mode and time that a folder is to end with. */
void destination_settle(struct destination *destination, const struct entry *folder);
/* For entries that come in order: applies now what is noted for folders that `path` is not in. */
int destination_leave(struct destination *destination, const char *path, struct wb_error *err);
