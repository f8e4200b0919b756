/* operation.h: a file operation (files/files.h) in the sandbox that a call holds. */
#pragma once

#include "api/call.h"

/* An event may end the call. All but `done` are optional, and only one with `drained` has input. */
struct operation_events {
    void (*output)(void *state, const char *bytes, size_t size);
    void (*drained)(void *state);
    void (*done)(void *state, const struct wb_error *outcome);
};

/* It is a part of the call's state, which its events get. A zeroed one does not run. */
struct operation {
    struct channel *channel; /* NULL unless it runs */

    /* Private. */
    struct call *call;
    const struct operation_events *events;
    struct buffer complaint;
};

int operation_start(struct operation *operation, struct call *call, const char *const *argv,
                    const struct operation_events *events, struct wb_error *err);
/* Kills it, if it runs. */
void operation_done(struct operation *operation);
/* Holds back its output. */
void operation_pause(const struct operation *operation, bool paused);
