/* report.h: the results, as Markdown tables on standard output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum row {
    ROW_WARM,
    ROW_SLOW,
    ROW_COLD,
    ROW_CRUN,
    ROW_CRUN_OUTPUT,
    ROW_BWRAP,
    ROW_COUNT,
};

struct results {
    size_t rounds;
    uint64_t *samples_us[ROW_COUNT]; /* one for each round */
    size_t idle_members;
    uint64_t idle_ms;
    double idle_own_percent, idle_all_percent; /* of one core */
};

/* Sorts the samples, and returns whether every target was met. `folder` held the daemon's state. */
bool report_print(struct results *results, const char *folder);
