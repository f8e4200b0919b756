/* wait.h: waiting for a condition, and giving up. */
#pragma once

#include <stdint.h>

/* Whatever goes wrong in this library ends here. By default it prints the message and exits 1. A
 * replacement must not return. */
extern void (*support_on_failure)(const char *message);
__attribute__((noreturn, format(printf, 1, 2))) void support_fail(const char *format, ...);

/* How long anything may take: a minute, or the duration in WARMBOX_TEST_PATIENCE. */
uint64_t wait_patience_ms(void);

/* Tries the condition until it holds, and fails when patience runs out. Calls in flight go on. */
#define WAIT_UNTIL(...)                                                                            \
    for (uint64_t deadline_ = wait_deadline(); !(__VA_ARGS__);)                                    \
    wait_step(deadline_, __FILE__, __LINE__, #__VA_ARGS__)

/* Between two tries. client.c replaces it, so that a program without calls need not link that. */
extern void (*wait_pass_time)(uint64_t duration_ms);

uint64_t wait_deadline(void);
void wait_step(uint64_t deadline_ms, const char *file, int line, const char *condition);
