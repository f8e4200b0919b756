/* drip.h: a source of bytes and a sink for them, for code that reads and writes by callback. */
#pragma once

#include "fuzz/fuzz.h"

#define DRIP_MAX_OUTPUT ((size_t)1 << 20) /* since a few bytes can stand for a file of any size */

struct drip {
    struct input input;
    size_t step; /* the most that one read gives */
    struct buffer *output;
};

ssize_t drip_read(void *drip, char *bytes, size_t size, struct wb_error *err);
int drip_write(void *drip, const char *bytes, size_t size, struct wb_error *err);
