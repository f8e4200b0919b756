/* worker.h: blocking code on a thread of its own, which the loop sees as a stream.
 *
 * Both queues are bounded. Events run on the loop, never inside a call into this module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <uv.h>

#include <warmbox/error.h>

struct worker;

struct worker_job {
    int (*run)(struct worker *worker, void *data, struct wb_error *err); /* on the thread */
    /* On the loop. Only `done` and `gone` are needed in every case. */
    void (*output)(void *data, const char *bytes, size_t size);
    void (*drained)(void *data); /* after worker_write returned false: there is room again */
    void (*done)(void *data, const struct wb_error *outcome); /* success comes after all output */
    void (*gone)(void *data); /* it has been freed and its thread has ended, so `data` may go */
};

/* `job` outlives the worker. Nothing runs until it is started. */
struct worker *worker_new(uv_loop_t *loop, const struct worker_job *job, void *data);
/* If no thread can be had, it ends with WB_THROTTLED. */
void worker_start(struct worker *worker);
/* Ends one that was not started. */
void worker_refuse(struct worker *worker, const struct wb_error *why);
/* At any time, from an event too. Only `gone` follows. */
void worker_free(struct worker *worker);

/* Always takes a copy of the bytes. False asks the caller to wait for `drained`. */
bool worker_write(struct worker *worker, const void *bytes, size_t size);
void worker_end(struct worker *worker);
/* While paused, neither `output` nor a successful `done` runs. */
void worker_pause(struct worker *worker, bool paused);

/* The thread's side. These block, and fail once the worker has been freed. `data` is the worker,
 * so that they can serve as callbacks. */

/* Gives up to `size` bytes of the input, and 0 at its end. */
ssize_t worker_take(void *data, char *bytes, size_t size, struct wb_error *err);
/* Discards the input up to its end. */
int worker_skip_input(struct worker *worker, struct wb_error *err);
int worker_give(void *data, const char *bytes, size_t size, struct wb_error *err);
