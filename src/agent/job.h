/* job.h: one command, from its start to its result.
 *
 * Only the wait status ends a job. A bounded drain follows, and then the result never changes. */
#pragma once

#include "agent/box.h"
#include "agent/capture.h"
#include "agent/poller.h"
#include "agent/tree.h"
#include "wire/message.h"

enum job_phase { PHASE_RUNNING, PHASE_DRAINING, PHASE_ENDED };

struct stream {
    struct port port;
    struct capture capture;
    uint64_t hold;     /* offset of the slowest follower, or NEVER */
    size_t drain_left; /* the most that can have been waiting when the process exited */
};

struct job {
    enum job_phase phase;
    struct job_info info; /* see job_describe */
    struct tree tree;
    struct port input;
    struct stream streams[STREAM_COUNT];
    int terminal; /* its master side, kept open so that the job is not hung up on; or -1 */
    bool foreground;
    bool mid_line; /* the last byte of input was no newline */
    uint64_t started_us;
    uint64_t deadline_ms; /* its timeout; later, the end of the drain; by hold_free_ms */
    struct tally tally_before;
    char *note; /* or NULL */

    /* Kept by jobs.c and channel.c. */
    bool transient; /* a file operation */
    bool acknowledged;
    unsigned viewers;
    const void *feeder; /* the one channel whose turn it is to write input */
    struct job *prev, *next;
};

struct job *job_new(const struct job_spec *spec, struct wb_error *err);
/* Only once it has ended. */
void job_free(struct job *job);

void job_watch(struct job *job);
void job_advance(struct job *job, uint64_t now_ms);
void job_exited(struct job *job, int wait_status);

struct job_info job_describe(const struct job *job);
int job_signal(struct job *job, int signal, struct wb_error *err);
int job_resize(struct job *job, uint16_t columns, uint16_t rows, struct wb_error *err);
/* Returns how many bytes it took. The input closes if nobody reads it any more. */
size_t job_feed(struct job *job, const char *bytes, size_t size);
void job_close_input(struct job *job);
