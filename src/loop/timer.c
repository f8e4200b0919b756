#include "loop/timer.h"

#include "base/clock.h"
#include "base/memory.h"

struct timer {
    uv_timer_t handle;
    void (*fire)(void *data);
};

struct timer *timer_new(uv_loop_t *loop, void (*fire)(void *data), void *data) {
    struct timer *timer = NEW(struct timer);
    (void)uv_timer_init(loop, &timer->handle);
    timer->handle.data = data;
    timer->fire = fire;
    return timer;
}

static void on_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct timer, handle));
}

void timer_free(struct timer *timer) {
    if (timer)
        uv_close((uv_handle_t *)&timer->handle, on_closed);
}

static void on_fire(uv_timer_t *handle) {
    CONTAINER_OF(handle, struct timer, handle)->fire(handle->data);
}

void timer_set(struct timer *timer, uint64_t delay_ms) {
    if (delay_ms == NEVER) {
        (void)uv_timer_stop(&timer->handle);
        return;
    }
    uv_update_time(timer->handle.loop);
    (void)uv_timer_start(&timer->handle, on_fire, delay_ms, 0);
}
