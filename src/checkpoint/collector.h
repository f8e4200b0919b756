/* collector.h: keeps the leases of holds alive, and removes what nothing holds. On the loop. */
#pragma once

#include <stdatomic.h>

#include "store/redis.h"

/* The store's size. Any thread may use it. */
struct gauge {
    _Atomic uint64_t configured_bytes; /* 0 for the default */
    _Atomic uint64_t bytes, max_bytes; /* as Redis last said */
};

/* The name under which a save or a download holds objects. */
struct hold {
    char name[25];
    atomic_bool begun; /* Redis may know of it; its thread sets this */
    uint64_t renewed_ms;
    struct hold *prev, *next;
};

struct collector;

/* Runs the loop until the gauge has been read once. */
struct collector *collector_open(uv_loop_t *loop, struct redis *redis, struct gauge *gauge);
/* Runs the loop until Redis has been told of the holds that have ended. */
void collector_close(struct collector *collector);
void collector_configure(struct collector *collector, uint64_t max_bytes);
/* Collects soon. */
void collector_wake(struct collector *collector);

/* Names a zeroed hold, and renews its lease until it is ended. */
void collector_add_hold(struct collector *collector, struct hold *hold);
void collector_end_hold(struct collector *collector, struct hold *hold);

/* Takes the usage and the limit as a script spells them. */
void gauge_set(struct gauge *gauge, const char *bytes, const char *max_bytes);
