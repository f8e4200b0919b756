/* bench.h: the groups of measurements. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/daemon.h"

#define TEMPLATE_WARM "default"
#define TEMPLATE_SLOW "slow" /* its `start` takes 2 s */
#define TEMPLATE_COLD "cold" /* it has no pool */

struct bench {
    size_t rounds;
    uint64_t watch_ms; /* for a figure of CPU use */
    uint64_t save_bytes;
    struct daemon *daemon; /* a new one for each group, with full pools */
};

/* Prints its figures beside their baselines, and returns whether its targets were met. */
typedef bool bench_group(const struct bench *bench);

bench_group bench_claim;                          /* claim.c */
bench_group bench_wake, bench_crash, bench_write; /* lifecycle.c */
bench_group bench_frozen, bench_idle;             /* cpu.c */
bench_group bench_save;                           /* save.c */
