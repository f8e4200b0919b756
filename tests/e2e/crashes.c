/* A session outlives its sandbox. */
#include "states.h"

E2E(crashes, a_session_goes_on_by_itself_with_its_env_caps_deadline_and_files) {
    SERVE();
    const struct session *session =
        create("{'env': {'WORD': 'kept'}, 'labels': {'a': 'b'}, 'expires_in': 900,"
               " 'limits': {'disk': '16MiB', 'command': '1m'}}");
    run_saved(session, "echo text >file");
    await_full_pools();
    const char *before = sandboxes();

    const json_t *restored = crash(session);
    EXPECT_JSON(restored,
                format("{'limits': %s, 'expires_at': '%s', 'labels': {'a': 'b'}}",
                       dump(at(session->json, "limits")), text_at(session->json, "expires_at")));
    EXPECT_TEXT(before, text_at(restored, "sandbox.id"));
    cr_assert_str_eq(run(session, "cat file; echo $WORD"), "text\nkept\n");
    cr_assert(hit(exec(session, "head -c 32M /dev/zero >big", "")->json, "disk"));
    EXPECT_ERROR(exec(session, "true", "'timeout': '2m'"), 400, "invalid", "timeout");
    EXPECT_ERROR(exec(session, "true", "'if_generation': 1"), 409, "conflict", "generation");
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(crashes, commands_in_flight_are_lost_and_transfers_fail) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "truncate -s 100M big; echo old >file");
    AUTO_FD int upload =
        raw_send(format("%shalf", raw_head("PUT", under(session, "files?path=file"), 100,
                                           "Connection: close\r\n")));
    struct call *download =
        BEGIN(.path = under(session, "files?path=big"), .bytes_per_second = 10 * MIB);
    struct call *buffered = begin_exec(session, "sleep 600", "");
    struct call *stream = begin_stream(session, "echo up; sleep 600", "");
    const char *job = background(session, "sleep 600", "");
    WAIT_UNTIL(count_at(get(under(session, "execs")), "execs") == 4);
    WAIT_UNTIL(*streamed(stream, "stdout") && download->body.size > 0);
    crash(session);

    const char *lost = "{'status': 'lost', 'exit_code': null, 'saved': false, 'generation': 1,"
                       " 'end_reason': null}";
    EXPECT(call_wait(buffered), 200, lost);
    EXPECT_JSON(stream_exit(stream), lost);
    EXPECT_JSON(await_exit(job), "{'status': 'lost'}");
    cr_assert_neq(call_wait(download)->result, CURLE_OK);
    char reply[sizeof "HTTP/1.1 503"] = "";
    cr_assert_gt(fd_read_all(upload, reply, sizeof reply - 1), 0);
    cr_assert_str_eq(reply, "HTTP/1.1 503");
    EXPECT_JSON(get(under(session, "execs")), "{'execs': []}");
    cr_assert_str_eq(run(session, "ls -A; cat file"), "big\nfile\nold\n");
}

E2E(crashes, a_call_sent_straight_after_the_kill_succeeds) {
    SERVE();
    const struct session *session = create("{}");
    for (unsigned death = 1; death <= 12; death++) {
        kill_agent(session);
        if (death % 3 == 0)
            EXPECT(put_file(session, "put", "text"), 200, "{'saved': true}");
        EXPECT(exec(session, format("echo %u >>lines", death), ""), 200,
               format("{'exit_code': 0, 'saved': true, 'generation': %u}", death + 1));
    }
    cr_assert_str_eq(file_text(session, "lines"), numbered_lines(12));
}

E2E(crashes, a_suspended_session_whose_sandbox_dies_is_hibernated) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    await_output(background(session, "sleep 0.1; echo late >file; echo late; exec sleep 600", ""),
                 "late");
    suspend(session);
    kill_agent(session);
    await_session(session, "{'state': 'hibernated', 'sandbox': null}");
    WAIT_UNTIL(!*sandboxes());
    cr_assert_str_eq(run(session, "cat file"), "late\n");
}

E2E(crashes, a_command_marked_restart_runs_in_each_generation_until_it_is_signalled) {
    SERVE();
    const struct session *session = create("{'env': {'A': 'session'}}");
    run(session, "mkdir sub");
    const char *server = background(session, "echo $A $B $PWD; exec sleep 600",
                                    "'restart': true, 'cwd': 'sub', 'env': {'B': 'command'}");
    const char *brief = background(session, "echo ran >>runs", "'restart': true");
    const char *plain = background(session, "exec sleep 600", "");
    await_exit(brief);

    crash(session);
    await_output(server, "session command /workspace/sub\n");
    EXPECT_JSON(get(server), "{'status': 'running', 'generation': 2}");
    EXPECT_JSON(await_exit(brief), "{'exit_code': 0, 'generation': 2}");
    EXPECT_JSON(get(plain), "{'status': 'lost'}");
    EXPECT_JSON(get(under(fork_of(session, "{}"), "execs")), "{'execs': []}");

    hibernate(session);
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    resume(session);
    EXPECT_JSON(get(server), "{'status': 'running', 'generation': 3}");
    await_exit(brief);
    EXPECT(api("POST", format("%s/signal", server), "{}"), 200, NULL);
    await_exit(server);

    crash(session);
    await_exit(brief);
    EXPECT_JSON(get(under(session, "execs")), "{'execs': [{'exit_code': 0}]}");
    cr_assert_eq(count_lines(file_text(session, "runs")), 4);
}

E2E(crashes, at_most_32_commands_are_marked_restart_and_all_come_back) {
    SERVE();
    const struct session *session = create("{}");
    for (int i = 0; i < 32; i++)
        background(session, "exec sleep 600", "'restart': true");
    EXPECT_ERROR(exec(session, "true", "'background': true, 'restart': true"), 413, "too_large",
                 "32");
    crash(session);
    cr_assert_eq(count_at(get(under(session, "execs")), "execs"), 32);
}

E2E(crashes, a_loop_backs_off_and_ends_as_crashed_with_its_files_retained) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "echo text >file");
    uint64_t began_ms = clock_steady_ms();
    for (int death = 0; death < 5; death++)
        crash(session);
    cr_assert_geq(clock_steady_ms() - began_ms, 250 + 500 + 1000 + 2000, "it did not back off");
    kill_agent(session);
    await_end(session, "crashed");
    EXPECT_ERROR(exec(session, "true", ""), 410, "ended", "crashed");
    cr_assert_str_eq(run(fork_of(session, "{}"), "cat file"), "text\n");
}

E2E(crashes, a_restore_that_fails_is_tried_again_with_no_call) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    run(session, "echo text >file");
    change_template(NO_POOL ", start: 'exit 1', ready: 'false'");
    kill_agent(session);
    WAIT_UNTIL(metric("warmbox_sandbox_start_failures_total", NULL) >= 1);

    change_template(NO_POOL);
    await_session(session, "{'state': 'running', 'generation': 2}");
    cr_assert_str_eq(run(session, "cat file"), "text\n");
}
