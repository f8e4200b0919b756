/* timer.h: a one-shot timer that can be freed at once, even from its own callback. */
#pragma once

#include <stdint.h>
#include <uv.h>

struct timer;

struct timer *timer_new(uv_loop_t *loop, void (*fire)(void *data), void *data);
void timer_free(struct timer *timer); /* accepts NULL */
/* Replaces any earlier setting. A delay of NEVER stops it. */
void timer_set(struct timer *timer, uint64_t delay_ms);
