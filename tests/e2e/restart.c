/* Sessions outlive the daemon. Pool members do not. */
#include "harness.h"

static void expect_adoption_after(int signal) {
    enum { SESSIONS = 3 };
    const struct session *sessions[SESSIONS];
    const char *jobs[SESSIONS];
    SERVE();
    for (int i = 0; i < SESSIONS; i++) {
        sessions[i] = create(format("{'env': {'N': '%d'}, 'labels': {'n': '%d'}, 'expires_in': 900,"
                                    " 'limits': {'command': '1m'}}",
                                    i, i));
        run(sessions[i], "echo $N >file");
        jobs[i] = background(sessions[i], "echo before; " GATE "echo after; exit 3", "");
    }
    daemon_stop(warmbox, signal);
    daemon_start(warmbox);

    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), SESSIONS);
    for (int i = 0; i < SESSIONS; i++) {
        EXPECT_JSON(get(sessions[i]->path), dump(sessions[i]->json));
        cr_assert_str_eq(run(sessions[i], "cat file; echo $N"), format("%d\n%d\n", i, i));
        EXPECT_ERROR(exec(sessions[i], "true", "'timeout': '2m'"), 400, "invalid", "timeout");
        EXPECT_JSON(get(jobs[i]), "{'status': 'running'}");
        open_gate(sessions[i]);
        EXPECT_JSON(await_exit(jobs[i]), "{'exit_code': 3, 'stdout': 'before\\nafter\\n'}");
    }
    cr_assert_eq(metric("warmbox_sessions", "state=running"), SESSIONS);
    destroy(sessions[0]);
    WAIT_UNTIL(!*traces_of(sessions[0]->sandbox));
}

E2E(restart, sessions_are_adopted_after_a_kill) {
    expect_adoption_after(SIGKILL);
}

E2E(restart, sessions_are_adopted_after_a_stop) {
    expect_adoption_after(SIGTERM);
}

E2E(restart, a_stop_drains_the_pools_and_stops_the_embedded_redis) {
    SERVE(.template = POOL_OF(2));
    const struct session *session = create("{}");
    struct call *follower = BEGIN(.path = "/v1/events", .headers = { ACCEPT_EVENTS });
    struct call *command = begin_exec(session, "sleep 600", "");
    await_first_exec(session);
    pid_t redis = embedded_redis_pid();

    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    cr_assert_str_eq(sandboxes(), format("%s\n", session->sandbox));
    cr_assert(process_alive(session->agent));
    cr_assert_not(process_alive(redis));
    call_wait(follower);
    cr_assert_not(matches(call_wait(command)->json, "{'status': 'exited'}"));
}

E2E(restart, members_that_a_killed_daemon_left_are_destroyed_and_its_redis_is_adopted) {
    SERVE();
    const char *member = first_line(sandboxes());
    const char *token = format("%s", warmbox->api.token);
    pid_t redis = embedded_redis_pid();
    daemon_stop(warmbox, SIGKILL);

    daemon_start(warmbox);
    cr_assert_str_neq(create("{}")->sandbox, member);
    WAIT_UNTIL(!*traces_of(member));
    cr_assert_eq(embedded_redis_pid(), redis);
    cr_assert_str_eq(warmbox->api.token, token);
}

E2E(restart, a_timeout_holds_while_the_daemon_is_dead_and_is_recorded_later) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    size_t idle = count_lines(processes_of(session->sandbox));
    const char *job = background(session, "echo began; sleep 600", "'timeout': 2");
    daemon_stop(warmbox, SIGKILL);
    WAIT_UNTIL(count_lines(processes_of(session->sandbox)) == idle);

    daemon_start(warmbox);
    EXPECT_JSON(await_exit(job), "{'status': 'timeout', 'stdout': 'began\\n'}");
    await_event("{'type': 'exec.finished', 'status': 'timeout'}");
}

E2E(restart, a_sandbox_that_died_meanwhile_is_found_crashed) {
    SERVE();
    const struct session *session = create("{}");
    daemon_stop(warmbox, SIGKILL);
    signal_process(session->agent, SIGKILL);

    daemon_start(warmbox);
    await_end(session, "crashed");
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(restart, a_claim_that_was_starting_is_ended_and_cleaned_up) {
    SERVE(.template = NO_POOL ", ready: 'false', start_timeout: 5m");
    BEGIN(.method = "POST", .path = "/v1/sessions", .body = "{}");
    WAIT_UNTIL(count_at(get("/v1/sessions"), "sessions") == 1 && *sandboxes());
    daemon_stop(warmbox, SIGKILL);

    daemon_start(warmbox);
    WAIT_UNTIL(
        matches(get("/v1/sessions?state=ended"), "{'sessions': [{'end_reason': 'start_failed'}]}"));
    WAIT_UNTIL(!*sandboxes());
}

E2E(restart, adopted_sessions_count_against_capacity) {
    SERVE(.native = "max_sandboxes: 1");
    create("{}");
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'wait': 0}"), 503, "at_capacity", "");
}
