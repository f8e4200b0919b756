/* Pools that size themselves, are overridden, and are simulated. */
#include "money.h"

static void await_pool(const char *pattern) {
    WAIT_UNTIL(matches(pool_of("default"), pattern));
}

static void burst(void) {
    struct call *calls[6];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = BEGIN(.method = "POST", .path = "/v1/sessions", .body = "{}");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        destroy(session_from(call_wait(calls[i])));
}

E2E(pools, one_grows_with_demand_and_keeps_what_it_learned_across_a_restart) {
    START(.template = "pool: {min: 0, max: 3}, start: 'sleep 0.2'");
    await_pool("{'target': 0, 'cold_start_seconds': null}");
    burst();
    await_pool("{'target': 3, 'ready': 3}");
    cr_assert_geq(number_at(pool_of("default"), "cold_start_seconds"), 0.2);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    daemon_start(warmbox);
    cr_assert_gt(number_at(pool_of("default"), "target"), 0);
    WAIT_UNTIL(number_at(pool_of("default"), "ready") > 0);
    EXPECT_JSON(create("{}")->json, "{'warm': true}");
}

E2E(pools, one_is_warmed_ahead_of_a_batch_until_that_expires) {
    START(.template = "pool: {min: 0, max: 2}");
    EXPECT(api("PATCH", "/v1/pools/default", "{'min': 3, 'expires_in': '1h'}"), 200,
           "{'pools': [{'target': 3, 'max': 3, 'overrides': {'min': {'value': 3}}}]}");
    (void)daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    await_pool("{'ready': 3}");
    CLI("pools", "set", "default", "--for", "0.1");
    await_pool("{'ready': 0, 'min': 0, 'max': 2}");
    await_event("{'type': 'pool.updated', 'token': 'admin'}");

    EXPECT_ERROR(api("PATCH", "/v1/pools/default", "{'min': 3, 'max': 2}"), 400, "invalid",
                 "above");
    EXPECT_ERROR(api("PATCH", "/v1/pools/default", "{'min': 10001}"), 400, "invalid", "10000");
    EXPECT_ERROR(api("PATCH", "/v1/pools/default", "{'provider': 'x'}"), 400, "invalid",
                 "provider");
    EXPECT(api("PATCH", "/v1/pools/other", "{'min': 1}"), 404, NULL);
    EXPECT(api_as(new_member("acme", "{}"), "PATCH", "/v1/pools/default", "{'min': 1}"), 403, NULL);
}

E2E(pools, a_provider_that_is_taken_out_gets_no_claims_and_keeps_its_sessions) {
    SERVE(.second = true, .template = POOL_OF(1) ", providers: [native, second]");
    const struct session *before = create("{}");
    CLI("pools", "set", "default", "--provider", "native", "--disable");
    await_pool("{'provider': 'native', 'state': 'disabled', 'ready': 0}");
    EXPECT_JSON(create("{}")->json, "{'provider': 'second'}");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'provider': 'native'}"), 503, "unavailable",
                 "disabled");
    expect_working(before);
    CLI("pools", "reset", "default");
    EXPECT_JSON(create("{}")->json, "{'provider': 'native'}");
}

E2E(pools, the_export_of_events_is_a_trace_to_simulate) {
    START(.template = NO_POOL);
    burst();
    const char *trace = host_file("trace", CLI("events", "--json")),
               *plot = host_file("plot.svg", "");
    const json_t *result = cli_json(
        CLI("simulate", "--trace", trace, "--cold-start", "1m", "--warmup", "0", "--json"));
    EXPECT_JSON(result, "{'claims': 6, 'best_fixed': {'size': 6, 'hit_rate': 1.0}}");
    EXPECT_TEXT(CLI("simulate", "--trace", trace, "--cold-start", "1", "--svg", plot), "99%");
    EXPECT_TEXT(on_host(format("python3 -c 'import sys, xml.etree.ElementTree as tree; "
                               "print(tree.parse(sys.argv[1]).getroot().tag)' '%s'",
                               plot)),
                "svg");
    EXPECT_TEXT(buffer_text(&cli(ARGV("simulate", "--trace", trace))->err), "--cold-start");
}
