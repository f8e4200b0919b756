#include "core/meter.h"

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/units.h"

/* A billionth of a dollar for each microsecond, and a quarter of that when frozen. */
static const struct meter running = { .rates = { 1000 * HOUR_MS, 250 * HOUR_MS },
                                      .gear = GEAR_RUNNING };

Test(meter, a_price_counts_the_caps_and_frozen_only_the_memory) {
    struct wb_limits caps = { .of = { [WB_CAP_CPU] = 500, [WB_CAP_MEMORY] = 2 * GIB } };
    struct rates rates = rates_of(&caps, 50400000, 16200000);
    cr_expect_eq(rates.frozen, 32400000);
    cr_expect_eq(rates.running, 25200000 + 32400000);
}

Test(meter, no_split_of_the_time_changes_the_total) {
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        struct meter whole = { .rates.running = (uint64_t)rand_r(&seed), .gear = GEAR_RUNNING };
        struct meter split = whole;
        uint64_t all_ms = 0;
        for (int i = 0; i < 100; i++) {
            uint64_t ms = (uint64_t)rand_r(&seed) % 1000;
            meter_run(&split, 0, ms);
            all_ms += ms;
        }
        meter_run(&whole, 0, all_ms);
        cr_assert_eq(split.spent.running, whole.spent.running);
        cr_assert_eq(whole.spent.running, whole.rates.running * all_ms / HOUR_MS);
    }
}

Test(meter, frozen_time_is_kept_apart_with_what_it_saved) {
    struct meter meter = running;
    meter_run(&meter, 0, 2);
    meter.gear = GEAR_FROZEN;
    meter_run(&meter, 0, 8);
    meter.gear = GEAR_OFF;
    meter_run(&meter, 0, DAY_MS);
    cr_expect(meter.spent.running == 2000 && meter.spent.suspended == 2000 &&
              meter.spent.saved == 6000);
}

Test(meter, left_alone_it_counts_just_what_the_agent_was_told_to_allow) {
    struct meter meter = running;
    meter.slice = (struct slice){ true, 0, 3000000 };
    struct runway runway = meter_runway(&meter, 0, false);
    cr_expect_eq(runway.freeze_in_ms, 2000);
    cr_expect_eq(runway.end_in_ms, 2000 + 4000 + MINUTE_MS);
    meter_run(&meter, 0, 400 * DAY_MS);
    cr_expect(meter.spent.running == 2000000 && meter.spent.suspended == 1000000);
    cr_expect_eq(meter_runway(&meter, 0, false).freeze_in_ms, 0);
}

Test(meter, a_cap_keeps_a_hundredth_for_being_saved) {
    struct meter meter = running;
    meter_run(&meter, USD, DAY_MS);
    cr_expect(meter.spent.running == USD / 100 * 99 && spend_total(&meter.spent) == USD);
}

Test(meter, without_a_ceiling_or_a_price_nothing_ever_stops) {
    struct runway unlimited = meter_runway(&running, 0, false);
    struct runway free_of_charge =
        meter_runway(&(struct meter){ .gear = GEAR_RUNNING }, USD, false);
    cr_expect(unlimited.freeze_in_ms == NEVER && unlimited.end_in_ms == NEVER);
    cr_expect(free_of_charge.freeze_in_ms == NEVER && free_of_charge.end_in_ms == NEVER);
}
