/* race.h: times that are taken in turns, so that the host's drift reaches all alike. */
#pragma once

#include "bench.h"

struct series {
    const char *name;
    /* Takes one sample. `word` is new each time, for the command to echo. */
    uint64_t (*time_us)(void *data, const char *word);
    uint64_t *samples_us; /* in rising order */
    size_t count;
};

void series_add(struct series *series, uint64_t sample_us);
/* Calls `time_us` and adds the sample. */
void series_sample(struct series *series, void *data);
/* By nearest rank, so it is always a time that was measured. */
double series_ms(const struct series *series, size_t percentile);
void series_done(struct series *all, size_t count);

/* Samples each contender once a round, on a quiet daemon. `count` is prime. */
void race(const struct bench *bench, struct series *contenders, size_t count, void *data);
