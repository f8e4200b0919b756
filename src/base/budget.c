#include "base/budget.h"

#include <time.h>

#include "base/units.h"

const char *const period_names[] = { "hour", "day", "month", NULL };

static uint64_t boundary(enum period period, uint64_t unix_ms, int ahead) {
    if (period != PER_MONTH) {
        uint64_t length = period == PER_HOUR ? HOUR_MS : DAY_MS;
        return (unix_ms / length + (uint64_t)ahead) * length;
    }
    struct tm date;
    gmtime_r(&(time_t){ (time_t)(unix_ms / SECOND_MS) }, &date);
    struct tm first = { .tm_year = date.tm_year, .tm_mon = date.tm_mon + ahead, .tm_mday = 1 };
    return (uint64_t)timegm(&first) * SECOND_MS;
}

uint64_t period_start(enum period period, uint64_t unix_ms) {
    return boundary(period, unix_ms, 0);
}

uint64_t period_end(enum period period, uint64_t unix_ms) {
    return boundary(period, unix_ms, 1);
}
