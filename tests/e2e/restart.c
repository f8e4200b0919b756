/* Sessions outlive the daemon. Pool members do not. */
#include "states.h"

static void expect_adoption_after(int signal) {
    enum { SESSIONS = 3 };
    const struct session *sessions[SESSIONS];
    const json_t *before[SESSIONS];
    const char *jobs[SESSIONS];
    SERVE();
    for (int i = 0; i < SESSIONS; i++) {
        sessions[i] = create(format("{'env': {'N': '%d'}, 'labels': {'n': '%d'}, 'expires_in': 900,"
                                    " 'limits': {'command': '1m'}}",
                                    i, i));
        run(sessions[i], "echo $N >file");
        before[i] = get(sessions[i]->path);
        jobs[i] = background(sessions[i], "echo before; " GATE "echo after; exit 3", "");
    }
    daemon_stop(warmbox, signal);
    daemon_start(warmbox);

    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), SESSIONS);
    for (int i = 0; i < SESSIONS; i++) {
        EXPECT_JSON(get(sessions[i]->path), unchanged(before[i]));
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

E2E(restart, a_sandbox_that_died_meanwhile_is_replaced) {
    SERVE();
    const struct session *session = create("{}");
    run_saved(session, "echo text >file");
    daemon_stop(warmbox, SIGKILL);
    signal_process(session->agent, SIGKILL);

    daemon_start(warmbox);
    EXPECT(exec(session, "cat file", ""), 200, "{'stdout': 'text\\n', 'generation': 2}");
    await_event_of(session, "session.crashed", "");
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

static void expect_each_state_to_outlive(int signal) {
    SERVE(.template = NO_POOL);
    const struct session *frozen = create("{}");
    const struct session *hibernated = create("{}");
    const struct session *restoring = create("{}");
    const char *job = background(frozen, "echo up; until [ -e go ]; do :; done; exit 3", "");
    await_output(job, "up");
    const json_t *was_frozen = suspend(frozen);
    run(hibernated, "echo text >file");
    const json_t *was_hibernated = hibernate(hibernated);
    run(restoring, "echo text >file");
    hibernate(restoring);
    change_template(NO_POOL ", ready: 'false', start_timeout: 5m");
    struct call *waiting = begin_exec(restoring, "touch ran", "");
    await_state(restoring, "restoring");
    WAIT_UNTIL(count_lines(sandboxes()) == 2);

    daemon_stop(warmbox, signal);
    if (signal == SIGTERM)
        EXPECT_ERROR(call_wait(waiting), 503, "unavailable", "stopping");
    call_cut(waiting);
    START(.template = NO_POOL);

    EXPECT_JSON(get(frozen->path), unchanged(was_frozen));
    EXPECT_JSON(get(hibernated->path), dump(was_hibernated));
    expect_frozen(frozen);
    open_gate(frozen);
    EXPECT_JSON(await_exit(job), "{'exit_code': 3, 'generation': 1}");
    cr_assert_str_eq(run(hibernated, "cat file"), "text\n");
    cr_assert_str_eq(run(restoring, "ls; cat file"), "file\ntext\n");
    WAIT_UNTIL(count_lines(sandboxes()) == 3);
}

E2E(restart, frozen_hibernated_and_restoring_sessions_outlive_a_kill) {
    expect_each_state_to_outlive(SIGKILL);
}

E2E(restart, frozen_hibernated_and_restoring_sessions_outlive_a_stop) {
    expect_each_state_to_outlive(SIGTERM);
}

E2E(restart, what_was_written_meanwhile_is_saved_and_the_idle_clock_goes_on) {
    SERVE();
    const struct session *session = create("{'idle': {'suspend': 3, 'hibernate': 3.1}}");
    run_saved(session, "echo 1 >lines; echo gone >old");
    const char *job = background(session, "sleep 0.2; rm old; echo 2 >>lines", "");
    daemon_stop(warmbox, SIGKILL);
    WAIT_UNTIL(count_lines(processes_of(session->sandbox)) == 1);

    daemon_start(warmbox);
    await_state(session, "hibernated");
    EXPECT_JSON(get(job), "{'exit_code': 0}");
    cr_assert_str_eq(run(session, "cat *"), "1\n2\n");
}

E2E(restart, a_stop_first_saves_what_is_unsaved) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    run_unsaved(session, "echo text >file");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    signal_process(session->agent, SIGKILL);
    daemon_start(warmbox);
    EXPECT(exec(session, "cat file", ""), 200, "{'stdout': 'text\\n', 'generation': 2}");
}

E2E(restart, a_kill_during_a_save_leaves_the_workload_running_and_the_next_save_whole) {
    struct redis *redis = own_redis();
    redis_start(redis, "");
    SERVE(.yaml = format("redis: {url: 'unix://%s', timeout: 5m}", redis->socket));
    const struct session *session = create("{}");
    signal_process(redis->pid, SIGSTOP);
    const char *job = background(session, format("%s; cksum data", noise("data", "24M")), "");
    struct call *command = BEGIN(.path = format("%s?wait=true", job));
    client_run(500); /* by then the save is stuck; if not, this is only a plainer kill */
    daemon_stop(warmbox, SIGKILL);
    call_cut(command);
    signal_process(redis->pid, SIGCONT);

    daemon_start(warmbox);
    const char *sum = text_at(EXPECT_JSON(await_exit(job), "{'saved': true}"), "stdout");
    expect_working(session);
    crash(session);
    cr_assert_str_eq(run(session, "cksum data"), sum);
}

E2E(restart, after_a_reboot_running_sessions_are_restored_and_suspended_ones_hibernated) {
    SERVE();
    const struct session *sessions[] = { create("{}"), create("{}"), create("{}") };
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        run_saved(sessions[i], format("echo %zu >file", i));
    const char *server = background(sessions[0], "cat file; exec sleep 600", "'restart': true");
    suspend(sessions[1]);
    hibernate(sessions[2]);

    pid_t victims[] = { embedded_redis_pid(), sessions[0]->agent, sessions[1]->agent };
    daemon_stop(warmbox, SIGKILL);
    for (size_t i = 0; i < COUNT_OF(victims); i++) {
        signal_process(victims[i], SIGKILL);
        WAIT_UNTIL(!process_alive(victims[i]));
    }
    daemon_start(warmbox);

    await_session(sessions[0], "{'state': 'running', 'generation': 2}");
    await_output(server, "0\n");
    await_state(sessions[1], "hibernated");
    EXPECT_STATE(sessions[2], "hibernated");
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == 2);
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        cr_assert_str_eq(run(sessions[i], "cat file"), format("%zu\n", i));
}
