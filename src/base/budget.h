/* budget.h: what may be spent in each hour, day or month, in UTC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

enum period { PER_HOUR, PER_DAY, PER_MONTH };

extern const char *const period_names[]; /* ends with NULL */

/* Amounts are billionths of a dollar, and NEVER for no limit. */
struct budget {
    uint64_t usd;
    uint64_t pools_usd; /* only the deployment has one */
    enum period per;
};

#define NO_BUDGET ((struct budget){ NEVER, NEVER, PER_MONTH })

static inline bool budget_equal(const struct budget *a, const struct budget *b) {
    return a->usd == b->usd && a->pools_usd == b->pools_usd && a->per == b->per;
}

/* Of the period that holds this time. */
uint64_t period_start(enum period period, uint64_t unix_ms);
uint64_t period_end(enum period period, uint64_t unix_ms);
