/* The settings idle, checkpoint and store. */
#include "base/clock.h"
#include "base/memory.h"
#include "support.h"

static void expect_policy(const char *yaml, struct wb_policy expected) {
    struct config *config = load(yaml);
    const struct wb_policy *policy = &config->templates->policy;
    cr_expect_eq(policy->suspend_ms, expected.suspend_ms, "%s", yaml);
    cr_expect_eq(policy->hibernate_ms, expected.hibernate_ms, "%s", yaml);
    cr_expect_eq(policy->when, expected.when, "%s", yaml);
    cr_expect_eq(policy->keep, expected.keep, "%s", yaml);
    cr_expect_eq(policy->retain_ms, expected.retain_ms, "%s", yaml);
    cr_expect(policy->exclude.count == 0 && config->warnings.count == 0, "%s", yaml);
    config_free(config);
}

#define POLICY(...) ((struct wb_policy){ __VA_ARGS__, { 0 } })

Test(policy, what_is_not_written_takes_its_default) {
    expect_policy("", POLICY(MINUTE_MS, 15 * MINUTE_MS, WB_SAVE_ON_CALL, 10, DAY_MS));
    expect_policy(TEMPLATE("idle: {hibernate: 1.5}, checkpoint: {when: Idle, keep: 3, retain: 0}"),
                  POLICY(MINUTE_MS, 1500, WB_SAVE_WHEN_IDLE, 3, 0));
}

Test(policy, never_turns_off_one_setting_or_a_whole_section) {
    expect_policy(TEMPLATE("idle: {suspend: Never}, checkpoint: {when: never}"),
                  POLICY(NEVER, 15 * MINUTE_MS, WB_SAVE_NEVER, 10, DAY_MS));
    expect_policy(TEMPLATE("idle: never, checkpoint: never"),
                  POLICY(NEVER, NEVER, WB_SAVE_NEVER, 10, DAY_MS));
    refused("store: never", "expected a map");
}

Test(policy, a_value_that_could_be_read_two_ways_is_refused_with_the_cure) {
    refused(TEMPLATE("checkpoint: {retain: never}"), "ambiguous here; write 0 to keep nothing");
    refused(TEMPLATE("idle: {suspend: 0}"), "minimum of 100ms; to turn it off, write never");
    refused(TEMPLATE("idle: {hibernate: off}"), "to turn it off, write never");
    refused(TEMPLATE("checkpoint: {keep: 0}"), "below the minimum of 1");
    refused("store: {max_bytes: 0}", "below the minimum");
}

Test(policy, patterns_are_kept_as_written_and_a_bad_one_is_refused_at_its_line) {
    struct config *config = load(TEMPLATE("checkpoint: {exclude: [./dist, '*.log']}"));
    char *const *patterns = config->templates->policy.exclude.items;
    cr_expect_str_eq(patterns[0], "./dist");
    cr_expect_str_eq(patterns[1], "*.log");
    cr_expect_null(patterns[2]);
    config_free(config);
    refused("templates:\n t:\n  checkpoint:\n   exclude:\n   - a\n   - ~/.npm", ":6: ");
    refused(TEMPLATE("checkpoint: {exclude: /var/cache}"), "is outside /workspace");
    refused(TEMPLATE("checkpoint: {exclude: [*.log]}"), "quote");
    refused(TEMPLATE("checkpoint: {exclude: [a, !keep ]}"), "quote");
}

Test(policy, the_number_of_patterns_is_bounded) {
    AUTO_BUFFER struct buffer patterns = { 0 };
    for (int i = 0; i < WB_MAX_EXCLUDES; i++)
        buffer_printf(&patterns, "p%d,", i);
    AUTO_FREE char *full = xasprintf(TEMPLATE("checkpoint: {exclude: [%s]}"), patterns.data);
    AUTO_FREE char *over = xasprintf(TEMPLATE("checkpoint: {exclude: [%s q]}"), patterns.data);
    config_free(load(full));
    refused(over, "more than 64 patterns");
}

Test(policy, the_store_stays_below_a_memory_limit_that_is_written) {
    struct config *config = load("store: {max_bytes: 64GiB}");
    cr_expect(config->store_max_bytes == 64 * GIB && config->redis.max_memory_bytes == 0);
    config_free(config);
    config = load("redis: {max_memory: 1GiB}");
    cr_expect_eq(config->store_max_bytes, 0);
    config_free(config);
    refused("redis: {max_memory: 1GiB}\nstore: {max_bytes: 1024MiB}",
            ":2: store.max_bytes: must be below redis.max_memory, which is 1GiB");
}
