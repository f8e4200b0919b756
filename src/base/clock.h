/* clock.h: the two clocks. */
#pragma once

#include <stdint.h>

#define NEVER UINT64_MAX

/* For deadlines that are stored or shown. It can jump. */
uint64_t clock_unix_ms(void);
/* For durations. It never jumps, and counts the time that the host sleeps. */
uint64_t clock_steady_us(void);
uint64_t clock_steady_ms(void);
