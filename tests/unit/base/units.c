#include <criterion/criterion.h>
#include <string.h>

#include "base/units.h"

static void reads(enum wb_unit unit, const char *text, uint64_t expected) {
    uint64_t value = 0;
    struct wb_error err = { 0 };
    cr_expect_eq(unit_parse(unit, text, 0, UINT64_C(1) << 50, &value, &err), 0, "%s", err.message);
    cr_expect_eq(value, expected, "%s gave %lu", text, value);
}

static void refuses(enum wb_unit unit, const char *text, const char *words) {
    uint64_t value;
    struct wb_error err = { 0 };
    cr_expect_eq(unit_parse(unit, text, 2, GIB, &value, &err), -1, "%s was accepted", text);
    cr_expect(strstr(err.message, words), "%s gave: %s", text, err.message);
}

Test(units, a_duration_is_seconds_or_has_units) {
    reads(WB_UNIT_MS, "90", 90000);
    reads(WB_UNIT_MS, "1.5s", 1500);
    reads(WB_UNIT_MS, "250ms", 250);
    reads(WB_UNIT_MS, "15M", 15 * MINUTE_MS);
    reads(WB_UNIT_MS, " 1h 30m\n", 90 * MINUTE_MS);
    reads(WB_UNIT_MS, "2d", 2 * DAY_MS);
}

Test(units, a_size_is_bytes_or_has_a_unit_in_any_letter_case) {
    reads(WB_UNIT_BYTES, "512", 512);
    reads(WB_UNIT_BYTES, "512MiB", 512 * MIB);
    reads(WB_UNIT_BYTES, "512mi", 512 * MIB);
    reads(WB_UNIT_BYTES, "1 GB", 1000000000);
    reads(WB_UNIT_BYTES, "0.5gib", 512 * MIB);
    reads(WB_UNIT_CORES, "0.25", 250);
    reads(WB_UNIT_CORES, "500m", 500);
}

Test(units, what_is_ambiguous_or_no_quantity_is_refused) {
    const char *bad[] = { "",    "s",   "-1",  "1h30",  "1,5s",     "0x10",
                          "1e3", "nan", "inf", "1.2.3", "5 parsecs" };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        refuses(WB_UNIT_MS, bad[i], "is not a duration");
    refuses(WB_UNIT_BYTES, "1MiB1KiB", "is not a size");
    refuses(WB_UNIT_COUNT, "2.5", "is not a whole number");
}

Test(units, a_value_out_of_range_names_the_bound) {
    refuses(WB_UNIT_BYTES, "1073741825", "maximum of 1GiB");
    refuses(WB_UNIT_BYTES, "99999999999999999999999999TiB", "maximum of 1GiB");
    refuses(WB_UNIT_BYTES, "1", "minimum of 2B");
}

Test(units, what_is_printed_reads_back_exactly) {
    unsigned seed = 1;
    for (int round = 0; round < 4000; round++) {
        enum wb_unit unit = (enum wb_unit)(round % (WB_UNIT_USD + 1));
        uint64_t value = (uint64_t)(rand_r(&seed) % 5000) << rand_r(&seed) % 18;
        reads(unit, unit_format(unit, value).text, value);
    }
}

Test(units, a_time_is_rfc_3339_in_utc) {
    cr_expect_str_eq(unit_format_time(951782400007).text, "2000-02-29T00:00:00.007Z");
}

Test(units, dollars_are_exact_to_a_billionth) {
    reads(WB_UNIT_USD, "0.0504", 50400000);
    reads(WB_UNIT_USD, "$0.000000003", 3);
    reads(WB_UNIT_USD, "1e-05", 10000);
    reads(WB_UNIT_USD, "0.5 usd", USD / 2);
    refuses(WB_UNIT_USD, "-1", "is not a number of dollars");
    refuses(WB_UNIT_USD, "0,50", "is not a number of dollars");
}

Test(units, a_time_is_read_in_any_zone) {
    const char *same[] = { "2000-02-29", "2000-02-29T00:00:00Z", "2000-02-29 00:00",
                           "2000-02-29t01:30:00.000+01:30", "2000-02-28T19:00:00-0500" };
    const char *bad[] = { "2001-02-29", "2000-02-29T", "1969-12-31", "2000-02-29 noon",
                          "951782400" };
    uint64_t unix_us;
    struct wb_error err;
    for (size_t i = 0; i < sizeof same / sizeof *same; i++) {
        cr_expect(unit_parse_time(same[i], &unix_us, &err) == 0 && unix_us == 951782400000000, "%s",
                  same[i]);
        cr_expect_eq(unit_parse_time(bad[i], &unix_us, &err), -1, "%s", bad[i]);
    }
}
