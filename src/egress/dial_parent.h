/* dial_parent.h: asks `egress.parent_proxy` for a tunnel. No error holds its user or password. */
#pragma once

#include <uv.h>

#include "allow/place.h"

/* A zeroed one is none. */
struct parent {
    struct place place;
    char *login; /* a whole header line, or NULL */
};

/* `url` has passed the config's checks, or is NULL. */
struct parent parent_of(const char *url);
void parent_done(struct parent *parent);

struct plea;

/* Sends CONNECT on a socket that is connected to the parent, and reads the reply's head and not a
 * byte more. The socket stays the caller's, and so does the deadline. `done` runs once, never
 * inside the call, unless it is cancelled. */
struct plea *plea_begin(uv_loop_t *loop, int socket, const struct parent *parent,
                        const struct place *place,
                        void (*done)(void *data, const struct wb_error *outcome), void *data);
void plea_cancel(struct plea *plea); /* accepts NULL */
