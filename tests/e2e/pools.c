/* Pools neither overshoot nor trust their members. */
#include "harness.h"

#define SLOW_START "start: 'sleep 1; touch /tmp/up', ready: 'test -e /tmp/up'"

E2E(pools, parallel_claims_each_get_a_sandbox_of_their_own) {
    enum { CLAIMS = 30 };
    SERVE(.template = POOL_OF(5));
    struct call *calls[CLAIMS];
    const struct session *sessions[CLAIMS];
    for (int i = 0; i < CLAIMS; i++)
        calls[i] = BEGIN(.method = "POST", .path = "/v1/sessions", .body = "{}");
    for (int i = 0; i < CLAIMS; i++) {
        sessions[i] = session_from(call_wait(calls[i]));
        calls[i] = begin_exec(sessions[i], format("echo token-%d >>token", i), "");
    }
    for (int i = 0; i < CLAIMS; i++)
        EXPECT(call_wait(calls[i]), 200, "{'exit_code': 0}");

    for (int i = 0; i < CLAIMS; i++) {
        cr_assert_str_eq(run(sessions[i], "cat token"), format("token-%d\n", i));
        for (int j = 0; j < i; j++)
            cr_assert_str_neq(sessions[i]->id, sessions[j]->id);
    }
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), CLAIMS);
    cr_assert_eq(metric("warmbox_sessions", "state=running"), CLAIMS);
    cr_assert_eq(metric("warmbox_claims_total", NULL), CLAIMS);
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == CLAIMS + 5);
}

static bool is_full_within_bounds(const json_t *pool) {
    double starting = number_at(pool, "starting");
    cr_assert_leq(starting, 4, "more than pool.max_starting: %s", dump(pool));
    cr_assert_leq(starting + number_at(pool, "ready") + number_at(pool, "terminating"), 10,
                  "past the target: %s", dump(pool));
    return matches(pool, "{'ready': 10, 'state': 'ready'}");
}

E2E(pools, a_slow_start_never_overshoots_the_target) {
    START(.template = POOL_OF(10) ", " SLOW_START, .yaml = "reap_interval: 100ms");
    EXPECT_JSON(pool_of("default"), "{'state': 'filling', 'target': 10}");
    WAIT_UNTIL(is_full_within_bounds(pool_of("default")));
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 10);
    cr_assert_eq(count_lines(sandboxes()), 10);
}

E2E(pools, a_sandbox_serves_one_session_once) {
    SERVE();
    const struct session *first = create("{}");
    run(first, "touch mark /tmp/mark ~/mark /dev/shm/mark");
    destroy(first);
    await_full_pools();

    const struct session *second = create("{}");
    cr_assert_str_neq(second->sandbox, first->sandbox);
    cr_assert_str_empty(run(second, "find . /tmp ~ /dev/shm -name mark"));
}

static void kill_sandbox(const char *id) {
    const char *listing = processes_of(id);
    cr_assert_str_not_empty(listing);
    for (const char *line = listing; *line; line = strchr(line, '\n') + 1) {
        pid_t pid = (pid_t)strtol(line + strlen("/proc/"), NULL, 10);
        cr_assert_gt(pid, 1);
        (void)kill(pid, SIGKILL);
        WAIT_UNTIL(!process_alive(pid));
    }
}

E2E(pools, a_member_that_died_is_not_handed_out) {
    SERVE();
    const char *dead = first_line(sandboxes());
    kill_sandbox(dead);

    const struct session *session = create("{}");
    cr_assert_str_neq(session->sandbox, dead);
    expect_working(session);
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == 2);
}

E2E(pools, a_failing_start_backs_off_shows_its_cause_and_recovers_once_mended) {
    const char *failures = "warmbox_sandbox_start_failures_total";
    uint64_t began_ms = clock_steady_ms();
    START(.templates = "model: {" POOL_OF(1) ", start: 'echo no weights >&2; exit 1',"
                                             " ready: 'test -e /tmp/up'}");
    WAIT_UNTIL(matches(pool_of("model"), "{'state': 'degraded', 'ready': 0}"));
    EXPECT_TEXT(text_at(pool_of("model"), "last_error"), "no weights");
    cr_assert_eq(metric("warmbox_pool_degraded", "template=model"), 1);
    await_event("{'type': 'pool.degraded', 'template': 'model', 'session': null}");
    WAIT_UNTIL(matches(pool_of("default"), "{'state': 'ready', 'ready': 1}"));

    /* The five pauses add up to 7.75 s, and the next is 8 s. */
    WAIT_UNTIL(metric(failures, "template=model") >= 6);
    uint64_t mended_ms = clock_steady_ms();
    cr_assert_geq(mended_ms - began_ms, 3800, "the attempts did not slow down");

    RELOAD(.templates = "model: {" POOL_OF(1) ", start: 'true'}");
    WAIT_UNTIL(matches(pool_of("model"), "{'state': 'ready', 'ready': 1, 'last_error': null}"));
    cr_assert_lt(clock_steady_ms() - mended_ms, 7000, "the reload did not reset the backoff");
    await_event("{'type': 'pool.recovered', 'template': 'model'}");
}

E2E(pools, a_claim_whose_start_fails_is_told_why) {
    SERVE(.template = NO_POOL ", start: 'echo no weights >&2; exit 1', ready: 'false'");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "start_failed", "no weights");
    const json_t *ended = EXPECT_JSON(get("/v1/sessions?state=ended"),
                                      "{'sessions': [{'end_reason': 'start_failed'}]}");
    EXPECT_TEXT(text_at(ended, "sessions.0.end_detail"), "no weights");
    cr_assert_eq(metric("warmbox_claims_total", "result=failed"), 1);
    WAIT_UNTIL(!*sandboxes());
}

E2E(pools, a_sandbox_that_never_gets_ready_fails_at_its_start_timeout) {
    SERVE(.template = NO_POOL ", ready: 'false', start_timeout: 1s");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "start_failed", "ready");
    WAIT_UNTIL(!*sandboxes());
}

E2E(pools, a_start_without_ready_is_left_running) {
    SERVE(.template = POOL_OF(1) ", start: 'exec sleep 600'");
    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'warm': true}");
    WAIT_UNTIL(strstr(run(session, "cat /proc/[0-9]*/comm; true"), "sleep\n"));
}

E2E(pools, a_start_that_fails_late_is_handed_out_no_more_once_that_is_known) {
    START(.template = POOL_OF(1) ", start: 'sleep 0.6; echo boom; exit 1'");
    WAIT_UNTIL(metric("warmbox_sandbox_start_failures_total", NULL) >= 1);
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "start_failed", "boom");
    EXPECT_JSON(pool_of("default"), "{'state': 'degraded'}");
}
