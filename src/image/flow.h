/* flow.h: bytes that a reader pulls, from a file, an archive or a server. */
#pragma once

#include <sys/types.h>

#include <warmbox/error.h>
#include <warmbox/image.h>

#include "base/buffer.h"

#define FLOW_PIECE ((size_t)128 * 1024)

struct flow {
    /* Lends the next bytes until the next call. Returns their number, 0 at the end, or -1. */
    ssize_t (*read)(struct flow *flow, const void **bytes, struct wb_error *err);
    /* Passes over up to `size` bytes, and returns how many. May be NULL. */
    off_t (*skip)(struct flow *flow, off_t size);
    void (*close)(struct flow *flow);
};

void flow_release(struct flow **flow); /* accepts NULL */
#define AUTO_FLOW __attribute__((cleanup(flow_release)))

/* Of a regular file, from its start. Takes `fd`. */
struct flow *flow_of_file(int fd, const struct wb_fetch *fetch);
struct flow *flow_of_memory(const void *bytes, size_t size); /* which it borrows */

int flow_collect(struct flow *flow, size_t limit, struct buffer *out, struct wb_error *err);
int flow_drain(struct flow *flow, struct wb_error *err);

/* Fails once the fetch is abandoned. Every loop that may last calls it. */
int fetch_go_on(const struct wb_fetch *fetch, struct wb_error *err);
/* Makes a message that quotes an image or a server safe to show. Returns -1. */
int fetch_failed(struct wb_error *err);
