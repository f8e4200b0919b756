/* The policy, over seeded traces. */
#include <criterion/criterion.h>
#include <math.h>

#include "core/replay.h"

#define CLAIMS 8000

static double arrivals[CLAIMS];
static const struct sizing_terms open_terms = { 0, SIZING_MAX, 0.99 };

static double steady(double now) {
    (void)now;
    return 2;
}

static double shifts(double now) {
    return fmod(now, 3600) < 600 ? 4 : 0.1;
}

static double ramp(double now) {
    return 0.2 + now / 1000;
}

static struct replay draw(double (*rate_at)(double now), double cold_start) {
    unsigned seed = 1;
    for (size_t i = 1; i < CLAIMS; i++)
        arrivals[i] = arrivals[i - 1] -
                      log((rand_r(&seed) + 1.0) / (RAND_MAX + 1.0)) / rate_at(arrivals[i - 1]);
    return (struct replay){ arrivals, CLAIMS, cold_start, 0.1 };
}

static void expect_goal(double (*rate_at)(double now), double cold_start, double most_cost) {
    struct replay replay = draw(rate_at, cold_start);
    size_t size = replay_best_fixed(&replay, 0.99);
    struct score fixed = replay_run(&replay, (struct sizing_terms){ size, size, 0 }, NULL, NULL);
    struct score sized = replay_run(&replay, open_terms, NULL, NULL);
    cr_expect_geq(score_hit_rate(&sized), 0.98, "%g at %g s", score_hit_rate(&sized), cold_start);
    cr_expect_leq(sized.idle_seconds, most_cost * fixed.idle_seconds, "it costs %g at %g s",
                  sized.idle_seconds / fixed.idle_seconds, cold_start);
}

Test(sizing, the_replay_scores_as_its_model_says) {
    const double times[] = { 0, 1, 10, 10.5 };
    struct replay replay = { times, 4, 2, 0 };
    struct score score = replay_run(&replay, (struct sizing_terms){ 1, 1, 0 }, NULL, NULL);
    cr_expect(score.claims == 4 && score.hits == 2);
    cr_expect_eq(score.idle_seconds, 7); /* from 3 to 10 */
    cr_expect_eq(replay_best_fixed(&replay, 1), 2);
}

Test(sizing, it_is_near_the_best_fixed_size_under_steady_load_and_beats_it_under_shifts) {
    expect_goal(steady, 1, 1.25);
    expect_goal(steady, 5, 1.25);
    expect_goal(ramp, 5, 1.25);
    expect_goal(shifts, 1, 0.7);
    expect_goal(shifts, 5, 0.7);
}

Test(sizing, a_lower_goal_is_met_for_less) {
    struct replay replay = draw(steady, 5);
    struct score low = replay_run(&replay, (struct sizing_terms){ 0, SIZING_MAX, 0.9 }, NULL, NULL);
    cr_expect(score_hit_rate(&low) >= 0.9 && score_hit_rate(&low) < 0.95);
    cr_expect_lt(low.idle_seconds, 0.7 * replay_run(&replay, open_terms, NULL, NULL).idle_seconds);
}

static void note_range(void *data, double now, size_t target) {
    (void)now;
    *(unsigned *)data |= 1U << target;
}

Test(sizing, it_reaches_its_bounds_and_stays_within_them) {
    struct replay replay = draw(shifts, 5);
    unsigned seen = 0;
    replay_run(&replay, (struct sizing_terms){ 4, 7, 0.9 }, note_range, &seen);
    cr_expect_eq(seen & ~0x60U, 0x90, "the sizes were %#x", seen);
}

Test(sizing, it_shrinks_to_zero_once_demand_has_ended_and_grows_when_it_returns) {
    struct sizing sizing;
    sizing_init(&sizing, open_terms, 0);
    int second = 0;
    for (; second < 600; second++) {
        sizing_tick(&sizing, second);
        sizing_claim(&sizing, true, second + 0.5);
    }
    cr_expect_gt(sizing_target(&sizing, 0), 0);
    for (; second < 1200; second++)
        sizing_tick(&sizing, second);
    cr_expect_eq(sizing_target(&sizing, 3), 0);
    for (int i = 0; i < 3; i++)
        sizing_claim(&sizing, false, second + i);
    cr_expect_gt(sizing_target(&sizing, 0), 0);
    sizing_done(&sizing);
}
