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
    if (end == *cursor || (size_t)(end - *cursor) != strspn(*cursor, "0123456789."))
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
    } else if (value > 0) {
        const struct suffix *suffix = grammars[unit].suffixes;
        while (value % suffix->factor != 0)
            suffix++;
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / suffix->factor,
                       suffix->name);
    }
    return out;
}

struct unit_text unit_format_time(uint64_t unix_ms) {
    struct unit_text out;
    struct tm parts;
    time_t seconds = (time_t)(unix_ms / 1000);
    size_t used = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    (void)snprintf(out.text + used, sizeof out.text - used, ".%03uZ", (unsigned)(unix_ms % 1000));
    return out;
}
