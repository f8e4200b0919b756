/* dial_race.h: connects to whichever of a host's addresses answers first. The next one is tried as
 * soon as one fails, or has been silent for a moment. */
#pragma once

#include <uv.h>

#include "allow/address.h"

struct race;

struct race_result {
    struct wb_error error; /* the first failure, if all have failed */
    int socket;            /* now the caller's */
    struct address address;
};

/* `addresses` has at least one, best first. `done` runs once, never inside the call, unless it is
 * cancelled. The deadline is the caller's to keep. */
struct race *race_begin(uv_loop_t *loop, const struct ranges *addresses, uint16_t port,
                        void (*done)(void *data, const struct race_result *result), void *data);
void race_cancel(struct race *race); /* accepts NULL */
