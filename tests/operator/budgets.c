/* Budgets of tenants, of the deployment and of its pools. */
#include <math.h>

#include "money.h"

#define CROWD 50

static const json_t *standing(void) {
    return at(get("/v1/budgets"), "budgets.0");
}

static void set_budget(const char *path, double usd) {
    EXPECT(api("PUT", path, format("{'usd': %.9f}", usd)), 200, NULL);
}

static bool has_used(double share) {
    const json_t *budget = standing();
    cr_assert_leq(exact_at(budget, "spent_usd"), exact_at(budget, "usd"), "%s", dump(budget));
    return number_at(budget, "spent_usd") >= share * number_at(budget, "usd");
}

E2E(budgets, fifty_sessions_use_nearly_all_of_one_and_no_more_though_the_daemon_is_killed) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS);
    put_tenant("acme", "{'budget': {'usd': 100000}}");
    const struct session *sessions[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        sessions[i] = create_for("acme");
    double before = number_at(standing(), "spent_usd");
    double usd = before + fmax(before, 8 * CROWD * RUNNING_USD);
    set_budget("/v1/tenants/acme/budget", usd);
    WAIT_UNTIL(has_used(0.6));
    (void)daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    WAIT_UNTIL(has_used(0.95) && metric("warmbox_sessions", "state=hibernated") == CROWD);

    long long total = 0;
    for (size_t i = 0; i < CROWD; i++)
        total += exact_at(get(sessions[i]->path), "cost_usd");
    cr_assert_eq(total, exact_at(EXPECT_JSON(standing(), "{'exhausted': true}"), "spent_usd"));
    cr_log_info("%.2f%% of the budget was used", (double)total / 1e7 / usd);
}

E2E(budgets, at_its_end_sessions_hibernate_and_get_402_until_it_is_raised) {
    START(.native = PRICED, .template = NO_POOL ", " CAPS,
          .yaml = "tenants: {acme: {budget: {usd: 1000, per: month}}}");
    const struct session *session = create_for("acme"), *other = create("{}");
    run(session, "echo kept >file");
    const char *first = make_checkpoint(session, "first");
    struct call *busy = begin_stream(session, "echo more >other; echo up; sleep 600", "");
    WAIT_UNTIL(*streamed(busy, "stdout"));
    double usd = cost_of(session) + 2;
    set_budget("/v1/tenants/acme/budget", usd);
    await_event_of(session, "session.hibernated", "'cause': 'budget'");
    EXPECT_JSON(stream_exit(busy), "{'status': 'killed', 'caps_hit': ['cost']}");
    cr_assert_str_eq(file_text(session, "other"), "more\n");
    EXPECT(act(session, "rollback", format("{'checkpoint': '%s'}", first)), 200,
           "{'state': 'hibernated'}");
    EXPECT(get_file(session, "other"), 404, NULL);
    await_event("{'type': 'budget.warning', 'tenant': 'acme'}");
    await_event("{'type': 'budget.exhausted', 'tenant': 'acme', 'per': 'month'}");

    const struct call *refused = api("POST", "/v1/sessions", "{'tenant': 'acme'}");
    EXPECT_ERROR(refused, 402, "budget_exhausted", "raise it, or wait until");
    cr_assert_not_null(call_header(refused, "Retry-After"));
    EXPECT_ERROR(exec(session, "true", ""), 402, "budget_exhausted", "acme");
    EXPECT_ERROR(act(session, "resume", "{}"), 402, "budget_exhausted", "acme");
    EXPECT_ERROR(act(session, "fork", "{}"), 402, "budget_exhausted", "acme");
    cr_assert_str_eq(file_text(session, "file"), "kept\n");
    cr_assert_eq(metric("warmbox_budget_exhausted", "tenant=acme"), 1);
    cr_assert_leq(metric("warmbox_budget_remaining_usd", "tenant=acme"), usd / 20);
    cr_assert(has_used(0.95));
    expect_working(other);

    CLI("budgets", "reset", "--tenant", "acme");
    cr_assert_str_eq(run(session, "cat file"), "kept\n");
    EXPECT_JSON(standing(), "{'usd': 1000, 'revised': false, 'exhausted': false}");
}

E2E(budgets, the_deployments_binds_every_tenant_and_none_can_see_or_change_it) {
    START(.template = NO_POOL, .yaml = "budget: {usd: 0}");
    const char *token = new_member("acme", "{'budget': {'usd': 5, 'per': 'day'}}");
    EXPECT_ERROR(api_as(token, "POST", "/v1/sessions", "{}"), 402, "budget_exhausted",
                 "deployment");
    EXPECT_JSON(get("/v1/sessions?state=ended"), "{'sessions': []}");
    EXPECT_JSON(get_as(token, "/v1/budgets"), "{'budgets': [{'tenant': 'acme', 'usd': 5}]}");
    EXPECT(api_as(token, "PUT", "/v1/budget", "{'usd': 9}"), 403, NULL);
    EXPECT(api_as(token, "PUT", "/v1/tenants/acme/budget", "{'usd': 9}"), 403, NULL);
    EXPECT_ERROR(api("PUT", "/v1/budget", "{}"), 400, "invalid", "usd");
    EXPECT_ERROR(api("PUT", "/v1/budget", "{'usd': 1, 'per': 'week'}"), 400, "invalid", "per");

    EXPECT_TEXT(CLI("budgets", "set", "--budget", "$20"), "$20.00");
    (void)daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT(api_as(token, "POST", "/v1/sessions", "{}"), 201, NULL);
}

E2E(budgets, a_slice_runs_out_while_redis_is_down_and_the_session_goes_on_after) {
    struct redis *redis = own_redis();
    redis_start(redis, "appendonly yes");
    START(.native = PRICED, .template = NO_POOL ", " CAPS,
          .yaml = format("%s\nbudget: {usd: 40}", by_port(redis)));
    const struct session *session = create("{}");
    signal_process(redis->pid, SIGSTOP);
    /* One that is under way as the slice runs out is frozen with the rest, until its timeout. */
    WAIT_UNTIL(exec(session, "true", "'timeout': 1")->status == 503);
    cr_assert_leq(cost_of(session), 40);
    signal_process(redis->pid, SIGCONT);
    await_readiness(200);
    cr_assert_str_eq(run(session, "echo on"), "on\n");
    EXPECT_JSON(get(session->path), "{'generation': 1}");
}

E2E(budgets, pools_that_have_spent_theirs_are_emptied_and_claims_start_cold) {
    START(.native = PRICED, .template = POOL_OF(2) ", " CAPS, .yaml = "budget: {pools_usd: 3}");
    await_event("{'type': 'budget.exhausted', 'scope': 'pools'}");
    WAIT_UNTIL(matches(pool_of("default"),
                       "{'state': 'over_budget', 'ready': 0, 'starting': 0, 'target': 0}"));
    cr_assert(has_used(0.95));
    EXPECT_JSON(create("{}")->json, "{'warm': false}");
    CLI("budgets", "set", "--pools", "1000");
    WAIT_UNTIL(matches(pool_of("default"), "{'state': 'ready', 'ready': 2}"));
}

E2E(budgets, a_revision_keeps_what_it_does_not_name) {
    START(.template = NO_POOL, .yaml = "budget: {usd: 500, per: day, pools_usd: 50}");
    EXPECT(api("PUT", "/v1/budget", "{'pools_usd': 60}"), 200,
           "{'budgets': [{'usd': 500, 'per': 'day'}, {'usd': 60}]}");
    EXPECT(api("PUT", "/v1/budget", "{'usd': 600}"), 200,
           "{'budgets': [{'usd': 600}, {'usd': 60}]}");
    EXPECT_JSON(cli_json(CLI("budgets", "set", "--budget", "unlimited", "--json")),
                "{'budgets': [{'scope': 'pools', 'usd': 60}]}");
}

E2E(budgets, what_the_pools_of_a_killed_daemon_held_is_released) {
    SERVE(.native = PRICED, .template = POOL_OF(1) ", " CAPS, .yaml = "budget: {usd: 1000}");
    WAIT_UNTIL(number_at(standing(), "reserved_usd") > 0);
    (void)daemon_stop(warmbox, SIGKILL);
    START(.native = PRICED, .template = NO_POOL, .yaml = "budget: {usd: 1000}");
    WAIT_UNTIL(number_at(standing(), "reserved_usd") == 0);
}
