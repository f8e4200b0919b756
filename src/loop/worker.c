#include "loop/worker.h"

#include <string.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/memory.h"

#define HIGH_WATER ((size_t)128 * 1024) /* of each of the two queues */

struct worker {
    const struct worker_job *job;
    void *data;
    uv_thread_t thread;
    uv_async_t news; /* wakes the loop */

    /* The loop's own. */
    bool started, paused, awaits_drain, reported;

    /* Shared, under the lock. Only the loop sets `ended` and `freed`. */
    uv_mutex_t lock;
    uv_cond_t changed; /* wakes the thread */
    struct buffer input, output;
    bool ended, freed, finished;
    struct wb_error outcome; /* the thread's own until `finished` */
};

static int cancelled(struct wb_error *err) {
    return wb_fail(err, WB_SYSTEM, "the transfer was cancelled");
}

static void raise_flag(struct worker *worker, bool *flag) {
    uv_mutex_lock(&worker->lock);
    *flag = true;
    uv_cond_signal(&worker->changed);
    uv_mutex_unlock(&worker->lock);
}

ssize_t worker_take(void *data, char *bytes, size_t size, struct wb_error *err) {
    struct worker *worker = data;
    uv_mutex_lock(&worker->lock);
    while (worker->input.size == 0 && !worker->ended && !worker->freed)
        uv_cond_wait(&worker->changed, &worker->lock);
    bool freed = worker->freed, was_full = worker->input.size >= HIGH_WATER;
    size_t taken = MIN(size, worker->input.size);
    memcpy(bytes, buffer_text(&worker->input), taken);
    buffer_consume(&worker->input, taken);
    uv_mutex_unlock(&worker->lock);
    if (was_full)
        (void)uv_async_send(&worker->news);
    return freed ? cancelled(err) : (ssize_t)taken;
}

int worker_skip_input(struct worker *worker, struct wb_error *err) {
    char skipped[16 * 1024];
    ssize_t got;
    while ((got = worker_take(worker, skipped, sizeof skipped, err)) > 0)
        continue;
    return (int)got;
}

int worker_give(void *data, const char *bytes, size_t size, struct wb_error *err) {
    struct worker *worker = data;
    uv_mutex_lock(&worker->lock);
    while (worker->output.size >= HIGH_WATER && !worker->freed)
        uv_cond_wait(&worker->changed, &worker->lock);
    bool freed = worker->freed;
    if (!freed)
        buffer_append(&worker->output, bytes, size);
    uv_mutex_unlock(&worker->lock);
    (void)uv_async_send(&worker->news);
    return freed ? cancelled(err) : 0;
}

static void finish(struct worker *worker) {
    raise_flag(worker, &worker->finished);
    (void)uv_async_send(&worker->news);
}

static void thread_main(void *data) {
    struct worker *worker = data;
    (void)worker->job->run(worker, worker->data, &worker->outcome);
    finish(worker);
}

static void on_closed(uv_handle_t *news) {
    struct worker *worker = news->data;
    worker->job->gone(worker->data);
    uv_cond_destroy(&worker->changed);
    uv_mutex_destroy(&worker->lock);
    buffer_done(&worker->input);
    buffer_done(&worker->output);
    free(worker);
}

/* What the thread has for the loop. */
struct news {
    struct buffer output;
    bool finished;
};

static struct news collect(struct worker *worker) {
    uv_mutex_lock(&worker->lock);
    struct news news = { .finished = worker->finished };
    if (!worker->paused)
        news.output = buffer_take(&worker->output);
    uv_cond_signal(&worker->changed);
    uv_mutex_unlock(&worker->lock);
    return news;
}

/* One that waits for its start queues as little as it can. */
static bool has_room(struct worker *worker) {
    uv_mutex_lock(&worker->lock);
    bool room = worker->started && worker->input.size < HIGH_WATER;
    uv_mutex_unlock(&worker->lock);
    return room;
}

static bool is_heard(const struct worker *worker) {
    return !worker->freed && !worker->reported;
}

/* Once the thread has finished, the queues need no lock. */
static bool can_report(const struct worker *worker) {
    return worker->outcome.code != WB_OK || (!worker->paused && worker->output.size == 0);
}

static void on_news(uv_async_t *handle) {
    struct worker *worker = handle->data;
    struct news news = collect(worker);
    if (news.output.size > 0 && is_heard(worker))
        worker->job->output(worker->data, news.output.data, news.output.size);
    buffer_done(&news.output);
    if (worker->awaits_drain && is_heard(worker) && has_room(worker)) {
        worker->awaits_drain = false;
        worker->job->drained(worker->data);
    }
    if (news.finished && is_heard(worker) && can_report(worker)) {
        worker->reported = true;
        worker->job->done(worker->data, &worker->outcome);
    }
    if (worker->freed && (news.finished || !worker->started)) {
        if (worker->started)
            (void)uv_thread_join(&worker->thread); /* it has nothing left to do but return */
        uv_close((uv_handle_t *)handle, on_closed);
    }
}

struct worker *worker_new(uv_loop_t *loop, const struct worker_job *job, void *data) {
    struct worker *worker = NEW(struct worker);
    worker->job = job;
    worker->data = data;
    /* On Linux these three take no resource that can run out. */
    (void)uv_mutex_init(&worker->lock);
    (void)uv_cond_init(&worker->changed);
    (void)uv_async_init(loop, &worker->news, on_news);
    worker->news.data = worker;
    return worker;
}

void worker_start(struct worker *worker) {
    int status = uv_thread_create(&worker->thread, thread_main, worker);
    worker->started = status == 0;
    if (!worker->started) {
        (void)wb_fail(&worker->outcome, WB_THROTTLED, "start a thread: %s", uv_strerror(status));
        finish(worker);
    } else if (worker->awaits_drain) {
        (void)uv_async_send(&worker->news);
    }
}

void worker_refuse(struct worker *worker, const struct wb_error *why) {
    worker->outcome = *why;
    finish(worker);
}

void worker_free(struct worker *worker) {
    raise_flag(worker, &worker->freed);
    (void)uv_async_send(&worker->news);
}

bool worker_write(struct worker *worker, const void *bytes, size_t size) {
    uv_mutex_lock(&worker->lock);
    if (!worker->finished)
        buffer_append(&worker->input, bytes, size);
    uv_cond_signal(&worker->changed);
    uv_mutex_unlock(&worker->lock);
    bool room = has_room(worker);
    if (!room)
        worker->awaits_drain = true;
    return room;
}

void worker_end(struct worker *worker) {
    raise_flag(worker, &worker->ended);
}

void worker_pause(struct worker *worker, bool paused) {
    worker->paused = paused;
    if (!paused)
        (void)uv_async_send(&worker->news);
}
