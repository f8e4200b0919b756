/* schedule.h: fake time, chance and memory. A seed decides all three, so a run replays exactly. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

struct clocks {
    uint64_t steady, wall;
    uint64_t leapt; /* how far the wall clock has jumped ahead in all */
};
extern struct clocks now;

/* The trace goes to `out`, unless that is NULL. */
void schedule_begin(unsigned seed, FILE *out);
/* Takes the next step. Returns false once a rule has been broken. */
bool schedule_step(void);
/* Frees all that was made, and returns the first broken rule, or NULL. */
const char *schedule_end(void);

typedef void task_fn(void *data);
void world_after(uint64_t delay_ms, task_fn *run, void *data);
/* The same, unless the daemon stops first. A delay of NEVER does nothing. */
void daemon_after(uint64_t delay_ms, task_fn *run, void *data);
void drop_daemon_tasks(void);

uint64_t between(uint64_t least, uint64_t most);
bool one_in(uint64_t odds);
#define ONE_OF(...)                                                                                \
    one_of((const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))
uint64_t one_of(const uint64_t *values, size_t count);

/* Zeroed, and valid until the run ends, so that the model needs no lifetimes. */
#define MAKE(type) ((type *)make(sizeof(type)))
__attribute__((returns_nonnull)) void *make(size_t size);

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((format(printf, 1, 2))) void broken(const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))
