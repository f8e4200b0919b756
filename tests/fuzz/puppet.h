/* puppet.h: streams in memory, and a dialer that gives out nothing else.
 *
 * puppet.c defines all of egress/dial.h, and is linked in place of the real one. So a fuzzed proxy
 * can neither resolve a name nor open a socket. */
#pragma once

#include "egress/dial.h"
#include "fuzz/fuzz.h"

struct puppet {
    struct stream stream;
    struct place place; /* of a server */
    bool secure;        /* it stands for one that has been verified over TLS */
    struct buffer heard;

    struct buffer to_say; /* the caller appends */
    bool hangs_up;        /* the caller sets this: once all is said */

    bool paused, owes_drained, ended, closed;
    void (*dialed)(void *data, const struct dial_result *result); /* while it is being dialed */
    void *dial_data;
    struct puppet *next;
};

/* The newest first. */
extern struct puppet *puppets;

struct puppet *puppet_new(void);
/* Raises the events that are due, and returns whether there were any. */
bool puppets_act(void);
/* Each must have been closed. */
void puppets_free(void);
