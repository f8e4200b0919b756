#include <criterion/criterion.h>

#include "base/clock.h"
#include "core/terms.h"

/* Asks for `wanted` bytes of memory of a template that allows 100. */
static enum wb_code narrow(enum wb_cap_support support, uint64_t wanted, uint64_t *granted) {
    struct wb_limits allowed = { .of[WB_CAP_MEMORY] = 100 }, limits = { 0 };
    struct wb_limits requested = { .of[WB_CAP_MEMORY] = wanted };
    struct wb_capabilities can = { .caps[WB_CAP_MEMORY] = support };
    struct wb_error err = { 0 };
    limits_narrow(&allowed, &requested, &can, &limits, &err);
    *granted = limits.of[WB_CAP_MEMORY];
    return err.code;
}

Test(limits, a_narrowing_is_enforced_or_refused) {
    uint64_t granted;
    cr_expect(narrow(WB_CAP_SETTABLE, 0, &granted) == WB_OK && granted == 100);
    cr_expect(narrow(WB_CAP_SETTABLE, 60, &granted) == WB_OK && granted == 60);
    cr_expect(narrow(WB_CAP_FIXED, 100, &granted) == WB_OK && granted == 100);
    cr_expect(narrow(WB_CAP_ABSENT, 0, &granted) == WB_OK && granted == 0);
    cr_expect_eq(narrow(WB_CAP_SETTABLE, 101, &granted), WB_INVALID);
    cr_expect_eq(narrow(WB_CAP_FIXED, 60, &granted), WB_UNSUPPORTED);
    cr_expect_eq(narrow(WB_CAP_ABSENT, 100, &granted), WB_UNSUPPORTED);
}

Test(limits, what_was_granted_once_shrinks_to_a_smaller_template) {
    struct wb_limits allowed = { .of = {
                                     [WB_CAP_MEMORY] = 50, [WB_CAP_CPU] = 9, [WB_CAP_DISK] = 7 } };
    struct wb_limits requested = { .of = { [WB_CAP_MEMORY] = 60, [WB_CAP_CPU] = 3 } };
    struct wb_limits clamped = limits_clamp(&allowed, &requested);
    cr_expect(clamped.of[WB_CAP_MEMORY] == 50 && clamped.of[WB_CAP_CPU] == 3);
    cr_expect_eq(clamped.of[WB_CAP_DISK], 0, "what was not asked for is still inherited");
}

static const struct wb_policy template = {
    .suspend_ms = 10 * SECOND_MS,
    .hibernate_ms = MINUTE_MS,
    .keep = 5,
    .retain_ms = HOUR_MS,
};

static const char *refusal(const struct wb_policy *allowed, uint64_t given,
                           struct wb_policy values) {
    static struct wb_error err;
    return policy_check(allowed, &(struct policy_request){ given, values }, &err) < 0 ? err.message
                                                                                      : "";
}

Test(policy, a_request_above_its_template_is_refused_by_name) {
    struct wb_policy more = {
        .suspend_ms = NEVER, .hibernate_ms = 2 * MINUTE_MS, .keep = 6, .retain_ms = 2 * HOUR_MS
    };
    cr_expect_str_eq(refusal(&template, POLICY_SUSPEND, more),
                     "idle.suspend: never is above the template's 10s");
    cr_expect_str_eq(refusal(&template, POLICY_HIBERNATE, more),
                     "idle.hibernate: 2m is above the template's 1m");
    cr_expect_str_eq(refusal(&template, POLICY_KEEP, more),
                     "checkpoint.keep: 6 is above the template's 5");
    cr_expect_str_eq(refusal(&template, POLICY_RETAIN, more),
                     "checkpoint.retain: 2h is above the template's 1h");
    cr_expect_str_eq(refusal(&template, 0, more), "", "only what is given is checked");
    cr_expect_str_eq(refusal(&template, UINT64_MAX, template), "");
}

Test(policy, a_template_that_never_saves_cannot_be_made_to) {
    struct wb_policy never = { .when = WB_SAVE_NEVER };
    struct policy_request request = { POLICY_WHEN, { .when = WB_SAVE_WHEN_IDLE } };
    cr_expect_str_eq(refusal(&never, POLICY_WHEN, request.values),
                     "checkpoint.when: the template says never");
    cr_expect_eq(policy_clamp(&never, &request).when, WB_SAVE_NEVER);
    cr_expect_eq(policy_clamp(&template, &request).when, WB_SAVE_WHEN_IDLE);
}

Test(policy, what_is_not_given_is_inherited_and_the_rest_is_bounded) {
    struct policy_request request = {
        POLICY_SUSPEND | POLICY_HIBERNATE | POLICY_RETAIN,
        { .suspend_ms = SECOND_MS, .hibernate_ms = NEVER, .keep = 1 }
    };
    struct wb_policy policy = policy_clamp(&template, &request);
    cr_expect(policy.suspend_ms == SECOND_MS && policy.hibernate_ms == MINUTE_MS);
    cr_expect(policy.keep == 5 && policy.retain_ms == 0);
}

Test(policy, patterns_that_are_given_replace_the_templates_even_if_there_are_none) {
    char *patterns[] = { "*.log", NULL };
    struct wb_policy allowed = { .exclude = { .items = patterns, .count = 1 } };
    AUTO_STRINGS struct strings inherited =
        policy_clamp(&allowed, &(struct policy_request){ 0 }).exclude;
    AUTO_STRINGS struct strings replaced =
        policy_clamp(&allowed, &(struct policy_request){ .given = POLICY_EXCLUDE }).exclude;
    cr_assert(inherited.count == 1 && replaced.count == 0);
    cr_expect_str_eq(inherited.items[0], "*.log");
}
