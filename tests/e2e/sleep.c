/* Suspending, hibernating and waking, when a client asks. */
#include "states.h"

E2E(sleep, a_suspended_workload_keeps_its_processes_and_uses_no_cpu) {
    SERVE();
    const struct session *session = create("{}");
    const char *job = background(
        session, "word=remembered; echo up; until [ -e go ]; do :; done; echo $word", "");
    await_output(job, "up");
    EXPECT_JSON(suspend(session), format("{'sandbox': {'id': '%s'}}", session->sandbox));
    suspend(session);
    expect_frozen(session);

    open_gate(session);
    EXPECT_JSON(await_exit(job), "{'stdout': 'up\\nremembered\\n', 'generation': 1}");
    EXPECT_JSON(resume(session), "{'generation': 1}");
    cr_assert_eq(count_events(session, "session.suspended"), 1);
}

E2E(sleep, a_hibernated_session_holds_no_sandbox_and_wakes_on_a_warm_one) {
    SERVE(.native = "max_sandboxes: 1");
    const struct session *session = create("{'env': {'WORD': 'kept'}}");
    const char *done = text_at(exec(session, "echo text | tee file; exit 3", "")->json, "id");
    const char *job = background(session, "exec sleep 600", "");
    hibernate(session);
    hibernate(session);
    EXPECT(act(session, "suspend", ""), 200, "{'state': 'hibernated'}");
    WAIT_UNTIL(!*traces_of(session->sandbox));
    EXPECT_JSON(get("/v1/sessions?state=hibernated"), "{'sessions': [{}]}");
    destroy(create("{}"));

    await_full_pools();
    const char *member = first_line(sandboxes());
    EXPECT_ERROR(exec(session, "touch ran", "'if_generation': 1"), 409, "conflict", "generation");
    EXPECT(exec(session, "ls; cat file; echo $WORD", ""), 200,
           "{'stdout': 'file\\ntext\\nkept\\n', 'generation': 2}");
    EXPECT_JSON(get(session->path), format("{'sandbox': {'id': '%s'}}", member));
    EXPECT_JSON(get(job), "{'status': 'lost', 'exit_code': null}");
    EXPECT_JSON(get(format("%s/execs/%s", session->path, done)),
                "{'status': 'exited', 'exit_code': 3, 'stdout': '', 'truncated': true}");
}

E2E(sleep, it_lets_calls_in_flight_finish_and_gives_up_on_one_that_does_not) {
    SERVE(.template = POOL_OF(3));
    const struct session *busy = create("{}");
    struct call *endless = begin_exec(busy, GATE "echo done", "");
    await_first_exec(busy);
    uint64_t began_ms = clock_steady_ms();
    struct call *refused[] = { begin_act(busy, "suspend", ""), begin_act(busy, "hibernate", "") };

    const struct session *brief = create("{}");
    struct call *command = begin_exec(brief, "sleep 0.5; echo late >file", "");
    await_first_exec(brief);
    hibernate(brief);
    EXPECT(call_wait(command), 200, "{'exit_code': 0, 'saved': true}");
    cr_assert_str_eq(file_text(brief, "file"), "late\n");

    const struct session *watched = create("{}");
    struct call *watcher = BEGIN(.path = background(watched, "echo up; exec sleep 600", ""),
                                 .headers = { ACCEPT_EVENTS });
    WAIT_UNTIL(*streamed(watcher, "stdout"));
    suspend(watched);
    hibernate(watched);
    EXPECT_JSON(stream_exit(watcher), "{'exit_code': null}");

    for (size_t i = 0; i < COUNT_OF(refused); i++)
        EXPECT_ERROR(call_wait(refused[i]), 409, "conflict", "");
    cr_assert_geq(clock_steady_ms() - began_ms, 4900);
    open_gate(busy);
    EXPECT(call_wait(endless), 200, "{'stdout': 'done\\n'}");
    EXPECT_STATE(busy, "running");
}

enum { CROWD = 24 };

static void wake_in_a_crowd(const struct session *session, int generation) {
    struct call *calls[CROWD];
    for (int i = 0; i < CROWD; i++)
        calls[i] = i % 3 == 0   ? begin_exec(session, "cat file", "")
                   : i % 3 == 1 ? begin_act(session, "resume", "")
                                : BEGIN(.method = "PUT", .body = "text",
                                        .path = under(session, format("files?path=%d", i)));
    for (int i = 0; i < CROWD; i++)
        EXPECT(call_wait(calls[i]), 200,
               i % 3 == 0   ? format("{'stdout': 'text', 'generation': %d}", generation)
               : i % 3 == 1 ? format("{'state': 'running', 'generation': %d}", generation)
                            : "{'saved': true}");
}

E2E(sleep, many_wakes_at_once_all_succeed_on_one_sandbox) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    EXPECT(put_file(session, "file", "text"), 200, NULL);
    suspend(session);
    wake_in_a_crowd(session, 1);
    hibernate(session);
    wake_in_a_crowd(session, 2);
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 2);
}

E2E(sleep, commands_that_race_with_it_each_run_once) {
    static const char *const actions[] = { "suspend", "hibernate", "resume" };
    enum { ROUNDS = 12, PAIRS = 4 };
    SERVE();
    const struct session *session = create("{}");
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct call *moves[PAIRS];
        struct call *commands[PAIRS];
        for (unsigned i = 0; i < PAIRS; i++) {
            moves[i] = begin_act(session, actions[(round + i) % COUNT_OF(actions)], "");
            client_run(round % 4);
            commands[i] = begin_exec(session, format("echo %u >>lines", round * PAIRS + i + 1), "");
        }
        for (unsigned i = 0; i < PAIRS; i++) {
            EXPECT(call_wait(moves[i]), 200, NULL);
            EXPECT(call_wait(commands[i]), 200, "{'exit_code': 0, 'saved': true}");
        }
    }
    resume(session);
    crash(session);
    cr_assert_str_eq(run(session, "sort -n lines"), numbered_lines(ROUNDS * PAIRS));
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == 2);
}

E2E(sleep, a_timeout_runs_while_its_command_is_frozen) {
    SERVE();
    const struct session *session = create("{}");
    const char *job = background(session, "exec sleep 600", "'timeout': 0.7");
    suspend(session);
    await_event_of(session, "exec.finished", "'status': 'timeout'");
    EXPECT_JSON(get(job), "{'status': 'timeout'}");
    EXPECT_STATE(session, "suspended");
}

E2E(sleep, a_session_is_deleted_from_each_state_twice_and_frees_its_place) {
    SERVE(.native = "max_sandboxes: 1", .template = NO_POOL);
    const struct session *sessions[3];
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        sessions[i] = create("{}");
        run(sessions[i], format("echo %zu >file; sleep 600 &", i));
        (i < 2 ? hibernate : suspend)(sessions[i]);
    }
    struct call *waiting = begin_exec(sessions[1], "true", "");
    await_state(sessions[1], "restoring");

    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        destroy(sessions[i]);
        destroy(sessions[i]);
        EXPECT_JSON(await_end(sessions[i], "deleted"), "{'retained_until': null}");
        EXPECT_ERROR(act(sessions[i], "resume", ""), 410, "ended", "deleted");
    }
    EXPECT_ERROR(call_wait(waiting), 410, "ended", "deleted");
    WAIT_UNTIL(!*sandboxes());
    await_empty_store();
    expect_working(create("{}"));
}
