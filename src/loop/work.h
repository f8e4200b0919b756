/* work.h: keeps what blocks off the loop. */
#pragma once

#include <uv.h>

/* Runs `work` on a worker thread, then `done` on the loop. */
void work_start(uv_loop_t *loop, void (*work)(void *data), void (*done)(void *data), void *data);
/* Runs `done` on the loop, once the current callback has returned. */
void work_defer(uv_loop_t *loop, void (*done)(void *data), void *data);
