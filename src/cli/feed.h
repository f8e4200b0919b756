/* feed.h: reads an event stream as the daemon writes it, with one line of JSON in each event. */
#pragma once

#include <jansson.h>

#include <warmbox/error.h>

#include "base/buffer.h"

#define FEED_MAX_LINE_MIB 128

struct feed {
    int (*handle)(void *data, const char *type, json_t *event, struct wb_error *err);
    void *data;
    struct buffer line; /* private, like `type` */
    char type[64];
};

/* Takes the bytes in pieces of any size. Fails as soon as `handle` does. */
int feed_receive(struct feed *feed, const char *bytes, size_t size, struct wb_error *err);
void feed_done(struct feed *feed);
