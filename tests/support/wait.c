#include "support/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

enum { STEP_MS = 20 };

void (*support_on_failure)(const char *message);

static void doze(uint64_t duration_ms) {
    (void)usleep((useconds_t)(duration_ms * 1000));
}

void (*wait_pass_time)(uint64_t duration_ms) = doze;

void support_fail(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (support_on_failure)
        support_on_failure(message);
    (void)fprintf(stderr, "%s\n", message);
    exit(1);
}

uint64_t wait_patience_ms(void) {
    const char *text = getenv("WARMBOX_TEST_PATIENCE");
    uint64_t patience_ms = MINUTE_MS;
    struct wb_error err;
    if (text && unit_parse(WB_UNIT_MS, text, SECOND_MS, HOUR_MS, &patience_ms, &err) < 0)
        support_fail("WARMBOX_TEST_PATIENCE: %s", err.message);
    return patience_ms;
}

uint64_t wait_deadline(void) {
    return clock_steady_ms() + wait_patience_ms();
}

void wait_step(uint64_t deadline_ms, const char *file, int line, const char *condition) {
    if (clock_steady_ms() > deadline_ms)
        support_fail("%s:%d: waited in vain for %s", file, line, condition);
    wait_pass_time(STEP_MS);
}
