#include "loop/work.h"

#include "base/memory.h"

struct work {
    union {
        uv_work_t request;
        uv_timer_t handle;
    };
    void (*work)(void *data);
    void (*done)(void *data);
    void *data;
};

static void finish(struct work *work) {
    work->done(work->data);
    free(work);
}

static void on_work(uv_work_t *request) {
    struct work *work = CONTAINER_OF(request, struct work, request);
    work->work(work->data);
}

static void on_worked(uv_work_t *request, int status) {
    (void)status; /* never cancelled */
    finish(CONTAINER_OF(request, struct work, request));
}

void work_start(uv_loop_t *loop, void (*work)(void *data), void (*done)(void *data), void *data) {
    struct work *job = NEW(struct work);
    *job = (struct work){ .work = work, .done = done, .data = data };
    (void)uv_queue_work(loop, &job->request, on_work, on_worked);
}

static void on_closed(uv_handle_t *handle) {
    finish(CONTAINER_OF(handle, struct work, handle));
}

/* A close callback is libuv's cheapest way to run something in this same turn of the loop. */
void work_defer(uv_loop_t *loop, void (*done)(void *data), void *data) {
    struct work *job = NEW(struct work);
    *job = (struct work){ .done = done, .data = data };
    (void)uv_timer_init(loop, &job->handle);
    uv_close((uv_handle_t *)&job->handle, on_closed);
}
