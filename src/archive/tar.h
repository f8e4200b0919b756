/* tar.h: the two conversions, as plain blocking code. Private to this folder. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include <warmbox/error.h>

/* Where a conversion gets its input and puts its output. `read` gives 0 at the end. */
struct conduit {
    ssize_t (*read)(void *data, char *bytes, size_t size, struct wb_error *err);
    int (*write)(void *data, const char *bytes, size_t size, struct wb_error *err);
    void *data;
};

/* Each may leave input unread, after the end of the archive. */
int tar_to_entries(const struct conduit *conduit, struct wb_error *err);
int entries_to_tar(const struct conduit *conduit, struct wb_error *err);
