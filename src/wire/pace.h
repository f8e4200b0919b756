/* pace.h: holds something to a rate. Set `per_second` and zero the rest. After a rest, a second's
 * worth may come at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pace {
    unsigned per_second;
    uint64_t rested_at_us;
};

/* When pace_take will next succeed, by the clock that it is given. */
static inline uint64_t pace_next_ms(const struct pace *pace) {
    uint64_t rested_at_ms = pace->rested_at_us / 1000;
    return rested_at_ms < 1000 ? 0 : rested_at_ms - 999;
}

static inline bool pace_take(struct pace *pace, uint64_t now_ms) {
    if (now_ms < pace_next_ms(pace))
        return false;
    if (pace->rested_at_us < now_ms * 1000)
        pace->rested_at_us = now_ms * 1000;
    pace->rested_at_us += 1000000 / pace->per_second;
    return true;
}
