/* upstream.h: a relay's connection to a server: dialled, verified, and kept between requests. */
#pragma once

#include "egress/private.h"

struct upstream;

/* As a stream's. After `end` or `failed` it must be closed. */
struct upstream_events {
    void (*ready)(void *data); /* it has connected, and proved itself where it must */
    void (*data)(void *data, const char *bytes, size_t size);
    void (*drained)(void *data);
    void (*end)(void *data);
    void (*failed)(void *data, const struct wb_error *why); /* which names the place */
};

/* Takes `made`, a connection to the route's place, or dials if that has no stream. */
struct upstream *upstream_open(struct gate *gate, const struct route *route,
                               const struct line *made, const struct upstream_events *events,
                               void *data);
void upstream_close(struct upstream *upstream, bool cut); /* accepts NULL */

bool upstream_serves(const struct upstream *upstream, const struct route *route);
/* One that was made and needs no TLS is so from the start, with no event. */
bool upstream_is_ready(const struct upstream *upstream);
/* Fails if its place or its address is no longer allowed. */
int upstream_review(const struct upstream *upstream, struct wb_error *err);

/* Once it is ready. */
void upstream_write(struct upstream *upstream, const struct buffer *bytes);
/* Whether to wait for `drained` before writing more. */
bool upstream_is_full(const struct upstream *upstream);
void upstream_pause(struct upstream *upstream, bool paused);
/* More than once does no harm. */
void upstream_end(struct upstream *upstream);
