/* sizing.h: how many sandboxes a pool should keep warm. No clock and no I/O.
 *
 * It learns how many claims arrive within one cold start at each level of activity, and keeps each
 * further sandbox only if the misses that it prevents are worth its idle time. The price of a miss
 * rises and falls until the hit rate is met. docs/pools.md says more. Times are steady seconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SIZING_MAX 10000
#define SIZING_RATES 6
#define SIZING_LEVELS 36 /* each has twice the activity of the one before */

struct sizing_terms {
    size_t min, max;
    double hit_rate;
};

/* What was seen while some number of earlier claims had not been replaced yet. */
struct sighting {
    double claims, seconds;
};

struct level {
    struct sighting *with; /* by that number */
    size_t count;
};

/* What is worth keeping across a restart. Its times leave out when no daemon ran. */
struct lessons {
    double cold_start, cold_starts; /* a moving mean, and how many it has seen */
    double window;                  /* the cold start that `levels` were counted with */
    double age, silence, longest_silence;
    double claims, span; /* both are halved now and then, as is all that follows */
    double excess_variance, variance_scale;
    struct level levels[SIZING_LEVELS];
    double balance; /* the misses that it could have afforded, less those that it had */
    double rates[SIZING_RATES];
    double miss_price; /* in idle seconds */
};

struct sizing {
    struct sizing_terms terms; /* the caller may change them */
    struct lessons learned;

    double now, ticked_at, sized_at, peak_at;
    struct moment *moments; /* of the last window, oldest first */
    size_t pending;         /* the claims among them */
    int level, past_level;  /* now, and a window ago */
    size_t size, peak;
};

void sizing_init(struct sizing *sizing, struct sizing_terms terms, double now);
void sizing_done(struct sizing *sizing);
/* Takes the lessons of an earlier daemon. */
void sizing_resume(struct sizing *sizing, const struct lessons *lessons);
void lessons_done(struct lessons *lessons);

void sizing_cold_start(struct sizing *sizing, double seconds);
void sizing_claim(struct sizing *sizing, bool hit, double now);
/* About once a second. */
void sizing_tick(struct sizing *sizing, double now);

/* `stock` is the pool's ready and starting sandboxes that no claim waits for. */
size_t sizing_target(const struct sizing *sizing, size_t stock);
