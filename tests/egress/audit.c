/* Every decision is recorded and counted, and a sandbox cannot flood the record. */
#include "egress/rig.h"

static double decisions(const char *decision) {
    return metric("warmbox_egress_requests_total", format("decision=%s", decision));
}

NETWORK(audit, each_decision_and_each_use_of_a_credential_is_an_event) {
    SERVE_GATES(.allow = OPEN ", " API ", missing.test");
    const struct session *session = create("{}");
    EXPECT_ALLOWED(session, "https://" OPEN "/unseen");
    EXPECT_ALLOWED(session, "-d x https://" API "/v1/items?token=in-the-query");
    const json_t *denied =
        EXPECT_DENIED(session, CURL "http://" DENIED "/x", DENIED, "egress.allow");
    run(session, "! " CURL "https://missing.test");

    await_event_of(session, "egress.allowed",
                   "'host': '" OPEN "', 'port': 443, 'path': null, 'via': 'proxy', 'count': 1,"
                   "'template': 'default', 'tenant': 'default'");
    const char *request = "'host': '" API "', 'method': 'POST', 'path': '/v1/items'";
    await_event_of(session, "egress.allowed", request);
    await_event_of(session, "credential.used", format("'credential': 'api', %s", request));
    const json_t *denial = await_event_of(session, "egress.denied", "'host': '" DENIED "'");
    cr_assert_str_eq(text_at(denial, "reason"), text_at(denied, "egress_denied.0"));
    await_event_of(session, "egress.failed", "'host': 'missing.test'");
    cr_assert_null(strstr(dump(events_of(session)), "\"/v1/items?"));

    cr_assert_eq(count_events(session, "credential.used"), 1);
    cr_assert_eq(decisions("allowed"), 2);
    cr_assert_eq(decisions("denied"), 1);
    cr_assert_eq(decisions("failed"), 1);

    const char *ten_hosts = "curl -s 'http://[0-9].leak.example.com' http://9.leak.example.com";
    const json_t *result = EXPECT(exec(session, ten_hosts, ""), 200, "{'exit_code': 0}");
    cr_assert_eq(count_at(result, "egress_denied"), 8);
    EXPECT_TEXT(text_at(result, "egress_denied.7"), "9.leak.example.com");
}

static double denials_recorded(const struct session *session) {
    const json_t *events = events_of(session);
    double sum = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (matches(json_array_get(events, i), "{'type': 'egress.denied'}"))
            sum += number_at(json_array_get(events, i), "count");
    return sum;
}

NETWORK(audit, a_flood_of_denials_is_summed_and_none_is_lost) {
    enum { BURST = 200, MOST_SUMS = 100 };
    SERVE_GATES();
    const struct session *session = create("{}");
    uint64_t start_ms = clock_steady_ms();
    run_client(session, "flood 500 " DENIED);
    run_client(session, "flood 500 host-{}.test");
    uint64_t seconds = (clock_steady_ms() - start_ms) / SECOND_MS + 1;
    cr_assert_eq(decisions("denied"), 1000);

    await_event_of(session, "egress.denied", "'host': '" DENIED "', 'path': null");
    WAIT_UNTIL(denials_recorded(session) >= 1000);
    cr_assert_eq(denials_recorded(session), 1000);
    cr_assert_leq(count_events(session, "egress.denied"), BURST + seconds + MOST_SUMS);
}
