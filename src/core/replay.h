/* replay.h: a pool over a trace of claims, in made-up time. No clock and no I/O.
 *
 * A start takes exactly `cold_start`, and any number run at once. A claim that finds nothing ready
 * is a miss, and takes the next sandbox. */
#pragma once

#include "core/sizing.h"

struct replay {
    const double *arrivals; /* seconds from the first, in order */
    size_t count;
    double cold_start;
    double warmup; /* the share of the trace's time that is not scored */
};

struct score {
    size_t claims, hits;
    double idle_seconds; /* ready and unclaimed, plus the start of each that is destroyed unused */
};

/* It is told the target whenever that may have changed. */
typedef void replay_watch(void *data, double now, size_t target);

/* Equal `min` and `max` are a fixed size. `watch` may be NULL. */
struct score replay_run(const struct replay *replay, struct sizing_terms terms, replay_watch *watch,
                        void *data);
/* The smallest fixed size that meets the hit rate; SIZING_MAX if none does. */
size_t replay_best_fixed(const struct replay *replay, double hit_rate);

static inline double score_hit_rate(const struct score *score) {
    return score->claims ? (double)score->hits / (double)score->claims : 1;
}
