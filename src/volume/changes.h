/* changes.h: tells how the volume has changed since a mark (wire/message.h). A process has one
 * volume, and one request at a time. */
#pragma once

#include "wire/message.h"

struct changes_setup {
    const char *top; /* the folder that holds the roots, which are untouched */
    int journal;     /* a non-blocking inotify instance, or -1 to make one when it is needed */
    void (*list_processes)(struct buffer *pids); /* the workload's, as pid_t */
};

/* Fails with errno. */
int changes_init(const struct changes_setup *setup);
/* Absolute. */
const char *changes_top(void);
bool changes_volume_is_untouched(void);

/* Between requests: listen when the descriptor, which may be -1, is readable. Neglect costs only a
 * full scan. */
int changes_journal(void);
void changes_listen(void);

/* The quick answer, which needs no hold. False only means that it takes a request to tell. */
bool changes_are_none(const struct changes_spec *spec);

struct changes_conditions {
    bool has_processes; /* that may have files open */
    size_t max_watches;
};

/* Unless `spec` is gentle, the workload must be held from here to changes_end; `spec` must last as
 * long. The stream is appended to `out`. With NULL there is none: the volume as it is becomes the
 * state `spec->mark`. */
void changes_begin(const struct changes_spec *spec, struct changes_conditions conditions,
                   struct buffer *out);
#define CHANGES_TURN_US 1000
/* Works for one step and then up to `turn_us`, but only until `out` holds `enough` bytes. Returns 1
 * while there is more to do, then 0; or -1. */
int changes_work(size_t enough, uint64_t turn_us, struct wb_error *err);
/* Whether the work has ended because the volume was not still. The stream is then void. */
bool changes_were_unsteady(void);
/* `delivered`: the work was done, and all of the stream has been passed on. */
void changes_end(bool delivered);
