/* units.h: quantities as people write them, and times as programs read them. */
#pragma once

#include <stdint.h>

#include <warmbox/error.h>
#include <warmbox/limits.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define USD UINT64_C(1000000000)
/* Well below 2^53, up to which Redis's Lua and JSON's readers count exactly. */
#define MAX_USD (1000000 * USD)

struct unit_text {
    char text[40];
};

/* Reads "90", "1.5s", "1h30m", "512Mi", "1 GB", "0.5" or "500m" (cores), in any letter case, and
 * checks its range. The error does not name the field: the caller adds that. */
int unit_parse(enum wb_unit unit, const char *text, uint64_t min, uint64_t max, uint64_t *value,
               struct wb_error *err);
/* The shortest spelling that reads back exactly. */
struct unit_text unit_format(enum wb_unit unit, uint64_t value);
/* "none" for 0. */
struct unit_text unit_format_cap(const struct wb_cap_info *cap, uint64_t value);
/* Reads RFC 3339, or a part of it such as "2026-01-31" or "2026-01-31 14:00", which is in UTC. */
int unit_parse_time(const char *text, uint64_t *unix_us, struct wb_error *err);
/* RFC 3339 in UTC, with milliseconds. */
struct unit_text unit_format_time(uint64_t unix_ms);
