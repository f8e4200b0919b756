/* clock.h: the two clocks. */
#pragma once

#include <stdint.h>

#define NEVER UINT64_MAX

/* For deadlines that are stored or shown. It can jump. */
uint64_t clock_unix_ms(void);
/* For durations. It never jumps, and counts the time that the host sleeps. */
uint64_t clock_steady_us(void);
uint64_t clock_steady_ms(void);

/* `now + delay`, where a delay of NEVER stays NEVER. */
static inline uint64_t clock_after(uint64_t now, uint64_t delay) {
    return delay > NEVER - now ? NEVER : now + delay;
}

/* The delay until `deadline`: 0 once it has passed, and NEVER for NEVER. */
static inline uint64_t clock_until(uint64_t now, uint64_t deadline) {
    return deadline == NEVER ? NEVER : deadline > now ? deadline - now : 0;
}
