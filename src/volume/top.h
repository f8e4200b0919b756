/* top.h: the folder that holds the volume's three roots, from which every path here starts. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include <warmbox/error.h>

extern struct top {
    int fd;
    char *path;     /* absolute */
    bool in_memory; /* a tmpfs, where a write through a mapping can leave every time as it was */
    bool notes_each_access; /* strictatime */
} top;

/* Takes the roots as they are now for untouched. Fails with errno. */
int top_open(const char *path);
/* Whether the roots are still as they were made: empty, but for mount points. */
bool top_is_untouched(void);

int top_stat(const char *path, struct stat *status);
/* Opens a file or folder for reading, and leaves its access time. */
int top_read(const char *path);
/* Fails with the path and errno. */
int top_fail(struct wb_error *err, const char *path);
