/* The ledger, and a session's cap. */
#include <math.h>

#include "money.h"

static double lived_seconds(const json_t *ended) {
    return seconds_at(ended, "ended_at") - seconds_at(ended, "created_at");
}

static const json_t *spend(const struct session *session, double usd) {
    WAIT_UNTIL(cost_of(session) >= usd);
    destroy(session);
    return get(session->path);
}

E2E(cost, every_grouping_adds_up_to_what_the_sessions_cost) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS,
          .templates = "other: {" NO_POOL ", " CAPS "}");
    const char *token = new_member("acme", "{}");
    const json_t *first = spend(create("{'tenant': 'acme', 'labels': {'team': 'a'}}"), 0.3);
    const json_t *second = spend(create("{'template': 'other'}"), 0.1);
    long long its = exact_at(first, "cost_usd"), both = its + exact_at(second, "cost_usd");
    cr_assert_leq(number_at(first, "cost_usd"), RUNNING_USD * (lived_seconds(first) + 0.01));

    const char *rows[][2] = { { "tenant", "acme" },
                              { "template", "default" },
                              { "label:team", "a" } };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const json_t *report = get(format("/v1/cost?by=%s", rows[i][0]));
        cr_assert_eq(exact_at(report, "total_usd"), both);
        cr_assert_eq(exact_at(find(at(report, "rows"), format("{'key': '%s'}", rows[i][1])), "usd"),
                     its);
    }
    cr_assert_eq(exact_at(get("/v1/cost?by=provider&since=1h"), "rows.0.running_usd"), both);
    cr_assert_eq(exact_at(get_as(token, "/v1/cost?by=provider"), "total_usd"), its);
    cr_assert_float_eq(metric("warmbox_cost_usd_total", "tenant=acme,state=running"),
                       (double)its / 1e9, 1e-6);
    EXPECT_JSON(get("/v1/cost?until=2h"), "{'rows': [], 'reference_prices': []}");
    EXPECT_ERROR(api("GET", "/v1/cost?by=session", NULL), 400, "invalid", "label:KEY");
    EXPECT_ERROR(api("GET", "/v1/cost?since=yesterday", NULL), 400, "invalid", "such as");
}

E2E(cost, warm_time_and_what_suspension_saved_are_shown_apart) {
    SERVE(.native = PRICED, .template = POOL_OF(1) ", " CAPS);
    const struct session *session = create("{}");
    double ran = number_at(suspend(session), "cost_usd");
    WAIT_UNTIL(cost_of(session) > ran + 0.05);
    double cost = number_at(hibernate(session), "cost_usd");
    const json_t *rows = at(get("/v1/cost"), "rows");
    const json_t *own = find(rows, "{'key': 'default'}"), *pools = find(rows, "{'key': null}");
    cr_assert(number_at(own, "usd") == cost && number_at(own, "warm_usd") == 0);
    cr_assert_float_eq(number_at(own, "saved_usd"),
                       number_at(own, "suspended_usd") * (RUNNING_USD / FROZEN_USD - 1), 1e-6);
    cr_assert(number_at(pools, "usd") > 0 &&
              number_at(pools, "usd") == number_at(pools, "warm_usd"));
    cr_assert_eq(cost_of(session), cost);
}

E2E(cost, no_restart_loses_or_doubles_any) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS);
    const struct session *session = create("{}");
    double began = seconds_at(await_event_of(session, "session.running", ""), "at");
    const int signals[] = { SIGKILL, SIGTERM, SIGKILL };
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        WAIT_UNTIL(cost_of(session) > (double)i + 0.5);
        (void)daemon_stop(warmbox, signals[i]);
        daemon_start(warmbox);
    }
    const json_t *ended = spend(session, 0);
    cr_assert_float_eq(number_at(ended, "cost_usd"),
                       RUNNING_USD * (seconds_at(ended, "ended_at") - began), 0.2);
    cr_assert_eq(exact_at(get("/v1/cost"), "total_usd"), exact_at(ended, "cost_usd"));
}

E2E(cost, the_command_prints_a_table_json_and_csv_in_which_labels_stay_text) {
    START(.template = NO_POOL);
    (void)spend(create("{'labels': {'team': '=1+1,\\u0022\\u001b[2J'}}"), 1e-6);
    const char *table = CLI("cost", "--by", "label:team");
    EXPECT_TEXT(table, "reference figures");
    cr_assert_null(strchr(table, '\033'));
    EXPECT_TEXT(CLI("cost", "--by", "label:team", "--csv"),
                "key,usd,running_usd,suspended_usd,warm_usd,saved_usd\n\"'=1+1,\"\"");
    EXPECT_JSON(cli_json(CLI("cost", "--json")),
                "{'reference_prices': ['native'], 'rows': [{'key': 'default'}]}");
}

E2E(cost, at_its_cap_a_session_is_warned_saved_and_ended) {
    START(.native = PRICED,
          .template = NO_POOL ", limits: {memory: 256MiB, disk: 256MiB, cost: 1000}");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'limits': {'cost': 1001}}"), 400, "invalid",
                 "above");
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    run(session, "echo kept >file");
    struct call *busy = begin_exec(session, "sleep 600", "");
    (void)await_first_exec(session);
    double cap = ceil(cost_of(session)) + 2;
    EXPECT(api("PATCH", session->path, format("{'limits': {'cost': %g}}", cap)), 200,
           format("{'limits': {'cost_usd': %g}}", cap));

    double cost = number_at(await_end(session, "cost_cap"), "cost_usd");
    cr_assert(cost <= cap && cost >= 0.989 * cap, "it cost %g", cost);
    cr_assert_geq(number_at(await_event_of(session, "session.cost_warning", ""), "cost_usd"),
                  0.799 * cap);
    cr_assert_str_eq(file_text(session, "file"), "kept\n");
    EXPECT(call_wait(busy), 200,
           "{'status': 'killed', 'end_reason': 'cost_cap', 'caps_hit': ['cost']}");
    cr_assert_eq(metric("warmbox_cap_hits_total", "cap=cost"), 1);
}

E2E(cost, a_cap_holds_while_no_daemon_runs) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS);
    const struct session *session = create("{}");
    (void)background(session, "while :; do echo >>ticks; sleep 0.02; done", "");
    double cap = ceil(cost_of(session)) + 3;
    EXPECT(api("PATCH", session->path, format("{'limits': {'cost': %g}}", cap)), 200, NULL);
    expect_working(session); /* which reaches the agent after the new lease */
    (void)daemon_stop(warmbox, SIGKILL);
    WAIT_UNTIL(*on_host(
        format("grep -l 'frozen 1' $(find /sys/fs/cgroup -path '*/%s/work/cgroup.events'); true",
               session->sandbox)));
    daemon_start(warmbox);
    cr_assert_leq(number_at(await_end(session, "cost_cap"), "cost_usd"), cap);
    cr_assert_gt(strlen(file_text(session, "ticks")), 0);
}

E2E(cost, spend_stays_with_its_old_labels_and_with_a_deleted_tenant) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS);
    put_tenant("acme", "{}");
    const struct session *session = create("{'tenant': 'acme', 'labels': {'team': 'a'}}");
    WAIT_UNTIL(cost_of(session) > 0.2);
    EXPECT(api("PATCH", session->path, "{'labels': {'team': 'b'}}"), 200, NULL);
    long long all = exact_at(spend(session, 0), "cost_usd");
    cr_assert_gt(number_at(find(at(get("/v1/cost?by=label:team"), "rows"), "{'key': 'a'}"), "usd"),
                 0.2);
    EXPECT(api("DELETE", "/v1/tenants/acme", NULL), 204, NULL);
    const json_t *invoice =
        EXPECT_JSON(get("/v1/cost?tenant=acme&by=label:team"), "{'rows': [{'key': null}]}");
    cr_assert_eq(exact_at(invoice, "total_usd"), all);
}

E2E(cost, an_emptied_redis_is_not_charged_with_the_past) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS);
    const struct session *session = create("{}");
    WAIT_UNTIL(cost_of(session) > 0.2);
    long long before = exact_at(hibernate(session), "cost_usd");
    (void)embedded_redis(ARGV("FLUSHALL"));
    cr_assert_eq(exact_at(spend(session, 0), "cost_usd"), before);
    cr_assert_eq(exact_at(get("/v1/cost"), "total_usd"), 0);
}
