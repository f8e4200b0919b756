/* meter.h: what a sandbox costs, and how long its money lasts. No clock and no I/O.
 *
 * Amounts are billionths of a dollar. A meter counts just as the agent acts on its lease: at the
 * running rate up to the *stop*, where the workload is frozen, and then at the frozen rate up to
 * the *ceiling*. So a daemon can also work out what was spent while none ran. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <warmbox/limits.h>

/* For an hour. */
struct rates {
    uint64_t running, frozen;
};

struct spend {
    uint64_t running, suspended;
    uint64_t saved; /* what the suspended time would have cost more had it run */
};

/* The part of the budgets that is reserved for it, as two readings of its total. */
struct slice {
    bool binds;
    uint64_t from, to;
};

/* These numbers are stored. */
enum { GEAR_OFF, GEAR_FROZEN, GEAR_RUNNING };

/* A zeroed one is off, and has no limit. */
struct meter {
    struct rates rates;
    uint64_t gear;
    struct spend spent;
    uint64_t fraction; /* what rounding has left over, so that no split of time changes the total */
    uint64_t read_at;  /* Unix milliseconds */
    struct slice slice;
};

struct rates rates_of(const struct wb_limits *caps, uint64_t vcpu_hour, uint64_t gib_hour);
/* Rounded down. */
uint64_t rate_cost(uint64_t rate, uint64_t ms);
/* `fraction` carries the rounding from one call to the next. */
uint64_t rate_charge(uint64_t rate, uint64_t ms, uint64_t *fraction);
/* How long an amount lasts, rounded up; NEVER for NEVER, or at a rate of 0. */
uint64_t rate_time(uint64_t rate, uint64_t amount);

static inline uint64_t spend_total(const struct spend *spend) {
    return spend->running + spend->suspended;
}

struct spend spend_since(const struct spend *now, const struct spend *before);

/* `cap` is the session's own, or 0 for none. These three are NEVER if nothing binds. */
uint64_t meter_slice_stop(const struct meter *meter);
uint64_t meter_cap_stop(const struct meter *meter, uint64_t cap);
uint64_t meter_stop(const struct meter *meter, uint64_t cap);

void meter_run(struct meter *meter, uint64_t cap, uint64_t ms);
/* In its present gear, until its total is that; 0 if it is. */
uint64_t meter_time_to(const struct meter *meter, uint64_t total);

struct runway {
    uint64_t freeze_in_ms, end_in_ms;
};

struct runway meter_runway(const struct meter *meter, uint64_t cap, bool frozen);

/* What it would like a slice to be, and the least that is worth having. */
uint64_t meter_appetite(const struct meter *meter);
uint64_t meter_morsel(const struct meter *meter);
