#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

struct suffix {
    const char *name;
    uint64_t factor;
};

/* Each list starts with the suffixes that are printed, largest first, and ends with the bare one.
 */
static const struct suffix counts[] = { { "", 1 } };
static const struct suffix cores[] = { { "m", 1 }, { "", 1000 } };
static const struct suffix dollars[] = { { "", USD }, { "USD", USD } };
static const struct suffix sizes[] = {
    { "TiB", 1024 * GIB },
    { "GiB", GIB },
    { "MiB", MIB },
    { "KiB", KIB },
    { "B", 1 },
    { "Ti", 1024 * GIB },
    { "Gi", GIB },
    { "Mi", MIB },
    { "Ki", KIB },
    { "TB", 1000000000000 },
    { "T", 1000000000000 },
    { "GB", 1000000000 },
    { "G", 1000000000 },
    { "MB", 1000000 },
    { "M", 1000000 },
    { "kB", 1000 },
    { "k", 1000 },
    { "", 1 },
};
static const struct suffix durations[] = {
    { "d", DAY_MS },    { "h", HOUR_MS }, { "m", MINUTE_MS },
    { "s", SECOND_MS }, { "ms", 1 },      { "", SECOND_MS },
};

static const struct grammar {
    const struct suffix *suffixes;
    size_t count;
    const char *expected;
} grammars[] = {
    [WB_UNIT_COUNT] = { counts, COUNT_OF(counts), "a whole number" },
    [WB_UNIT_CORES] = { cores, COUNT_OF(cores), "a number of cores, such as 2 or 0.5" },
    [WB_UNIT_BYTES] = { sizes, COUNT_OF(sizes), "a size, such as 512MiB or 1 GB" },
    [WB_UNIT_MS] = { durations, COUNT_OF(durations), "a duration, such as 90, 1.5s or 1h30m" },
    [WB_UNIT_USD] = { dollars, COUNT_OF(dollars), "a number of dollars, such as 20 or 0.05" },
};

static const char *skip_spaces(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Reads one number with its suffix, adds it to `sum`, and returns the suffix or NULL. */
static const struct suffix *add_term(const struct grammar *grammar, const char **cursor,
                                     long double *sum) {
    char *end;
    long double number = strtold(*cursor, &end);
    /* Programs write a small price as 1e-05. */
    const char *digits = grammar->suffixes == dollars ? "0123456789.eE+-" : "0123456789.";
    if (end == *cursor || (size_t)(end - *cursor) != strspn(*cursor, digits) ||
        strchr("+-", **cursor))
        return NULL;
    const char *name = skip_spaces(end);
    size_t length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    for (size_t i = 0; i < grammar->count; i++) {
        const struct suffix *suffix = &grammar->suffixes[i];
        if (strlen(suffix->name) == length && strncasecmp(suffix->name, name, length) == 0) {
            *sum += number * (long double)suffix->factor;
            *cursor = skip_spaces(name + length);
            return suffix;
        }
    }
    return NULL;
}

static bool read_quantity(enum wb_unit unit, const char *text, long double *sum) {
    if (unit == WB_UNIT_COUNT && strchr(text, '.'))
        return false;
    const char *cursor = skip_spaces(text);
    cursor += unit == WB_UNIT_USD && *cursor == '$';
    const struct suffix *suffix = add_term(&grammars[unit], &cursor, sum);
    /* Only durations have several terms, and each then needs its unit: "1h30" is ambiguous. */
    while (suffix && *suffix->name && *cursor && unit == WB_UNIT_MS) {
        suffix = add_term(&grammars[unit], &cursor, sum);
        if (suffix && !*suffix->name)
            return false;
    }
    return suffix && !*cursor;
}

int unit_parse(enum wb_unit unit, const char *text, uint64_t min, uint64_t max, uint64_t *value,
               struct wb_error *err) {
    long double sum = 0.5L; /* rounds to the nearest */
    if (!read_quantity(unit, text, &sum))
        return wb_fail(err, WB_INVALID, "\"%.60s\" is not %s", text, grammars[unit].expected);
    if (sum >= (long double)max + 1)
        return wb_fail(err, WB_INVALID, "%.60s is above the maximum of %s", text,
                       unit_format(unit, max).text);
    if ((uint64_t)sum < min)
        return wb_fail(err, WB_INVALID, "%.60s is below the minimum of %s", text,
                       unit_format(unit, min).text);
    *value = (uint64_t)sum;
    return 0;
}

struct unit_text unit_format(enum wb_unit unit, uint64_t value) {
    struct unit_text out = { "0" };
    if (unit == WB_UNIT_CORES) {
        (void)snprintf(out.text, sizeof out.text, "%.10g", (double)value / 1000);
    } else if (unit == WB_UNIT_USD) {
        int length =
            snprintf(out.text, sizeof out.text, "%" PRIu64 ".%09" PRIu64, value / USD, value % USD);
        while (out.text[length - 1] == '0')
            length--;
        out.text[length - (out.text[length - 1] == '.')] = '\0';
    } else if (value > 0) {
        const struct suffix *suffix = grammars[unit].suffixes;
        while (value % suffix->factor != 0)
            suffix++;
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / suffix->factor,
                       suffix->name);
    }
    return out;
}

struct unit_text unit_format_cap(const struct wb_cap_info *cap, uint64_t value) {
    return value ? unit_format(cap->unit, value) : (struct unit_text){ "none" };
}

struct unit_text unit_format_time(uint64_t unix_ms) {
    struct unit_text out;
    struct tm parts;
    time_t seconds = (time_t)(unix_ms / 1000);
    size_t used = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    (void)snprintf(out.text + used, sizeof out.text - used, ".%03uZ", (unsigned)(unix_ms % 1000));
    return out;
}

static const char *skip_date(const char *text, struct tm *date, double *fraction) {
    const char *rest = strptime(text, "%Y-%m-%d", date);
    if (!rest || !*rest || !strchr("Tt ", *rest))
        return rest;
    rest = strptime(rest + 1, "%H:%M", date);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", date);
    if (rest && *rest == '.' && isdigit((unsigned char)rest[1]))
        *fraction = strtod(rest, (char **)&rest);
    return rest;
}

int unit_parse_time(const char *text, uint64_t *unix_us, struct wb_error *err) {
    struct tm date = { 0 }, zone = { 0 };
    double fraction = 0;
    const char *rest = skip_date(text, &date, &fraction);
    if (rest && *rest)
        rest = strcmp(rest, "z") == 0 ? "" : strptime(rest, "%z", &zone);
    int day = date.tm_mday;
    time_t seconds = timegm(&date) - zone.tm_gmtoff;
    if (!rest || *rest || seconds < 0 || day != date.tm_mday || fraction >= 1)
        return wb_fail(err, WB_INVALID,
                       "\"%.60s\" is not a time such as 2026-01-31 or 2026-01-31T14:00:00Z", text);
    *unix_us = (uint64_t)seconds * 1000000 + (uint64_t)(fraction * 1e6 + 0.5);
    return 0;
}
