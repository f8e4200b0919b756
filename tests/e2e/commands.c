/* A command's life is tied to its own process: not to pipes, a shell or a connection. */
#include "harness.h"

static const struct session *serve_one(void) {
    SERVE();
    return create("{}");
}

static bool runs(const struct session *session, const char *program) {
    return strstr(run(session, "cat /proc/[0-9]*/comm; true"), format("%s\n", program));
}

static struct call *post(const char *exec_path, const char *action, const char *json) {
    return api("POST", format("%s/%s", exec_path, action), json);
}

E2E(commands, a_result_keeps_the_two_streams_and_the_exit_code_apart) {
    EXPECT(exec(serve_one(), "echo out; echo error >&2; exit 3", ""), 200,
           "{'status': 'exited', 'exit_code': 3, 'signal': null, 'stdout': 'out\\n',"
           " 'stderr': 'error\\n', 'stdout_offset': 4, 'stderr_offset': 6, 'truncated': false,"
           " 'dropped_bytes': 0, 'generation': 1, 'saved': true, 'end_reason': null}");
}

E2E(commands, argv_meets_no_shell) {
    const char *path = under(serve_one(), "exec");
    EXPECT(api("POST", path, "{'argv': ['printf', '[%s]', '$HOME', 'a b', '', '*; ls']}"), 200,
           "{'stdout': '[$HOME][a b][][*; ls]'}");
    const json_t *missing = EXPECT(api("POST", path, "{'argv': ['no-such-program']}"), 200,
                                   "{'status': 'exited', 'exit_code': 127}");
    EXPECT_TEXT(text_at(missing, "stderr"), "no-such-program");
}

E2E(commands, each_has_its_own_shell_and_folder) {
    const struct session *session = serve_one();
    run(session, "mkdir sub; cd /tmp; export LEFT=over");
    cr_assert_str_eq(run(session, "echo $PWD $LEFT"), "/workspace\n");
    EXPECT(exec(session, "pwd", "'cwd': 'sub'"), 200, "{'stdout': '/workspace/sub\\n'}");
    EXPECT(exec(session, "pwd", "'cwd': '/tmp'"), 200, "{'stdout': '/tmp\\n'}");

    const struct call *astray = exec(session, "touch /workspace/ran", "'cwd': 'nowhere'");
    EXPECT_TEXT(buffer_text(&astray->body), "nowhere");
    cr_assert_str_eq(run(session, "ls"), "sub\n");
}

E2E(commands, a_timeout_kills_the_whole_tree_and_keeps_the_output) {
    const struct session *session = serve_one();
    const json_t *result =
        EXPECT(exec(session, "echo word; setsid sleep 600 & sleep 600 | sleep 600", "'timeout': 2"),
               200, "{'status': 'timeout', 'exit_code': null, 'stdout': 'word\\n'}");
    cr_assert_geq(number_at(result, "duration_ms"), 1900);
    WAIT_UNTIL(!runs(session, "sleep"));
}

E2E(commands, a_child_that_keeps_printing_neither_holds_the_reply_nor_dies) {
    const struct session *session = serve_one();
    EXPECT_TEXT(run(session, "touch ticks; (" GATE "while seq 20000; do echo >>ticks; sleep 0.1; "
                             "done) & echo word"),
                "word\n");
    open_gate(session);
    WAIT_UNTIL(count_lines(run(session, "cat ticks")) >= 10);
}

E2E(commands, they_run_side_by_side) {
    const struct session *session = serve_one();
    struct call *calls[20];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = begin_exec(session, format(GATE "echo %zu; exit %zu", i, i), "");
    WAIT_UNTIL(count_at(get(under(session, "execs")), "execs") == COUNT_OF(calls));
    open_gate(session);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        EXPECT(call_wait(calls[i]), 200, format("{'stdout': '%zu\\n', 'exit_code': %zu}", i, i));
}

E2E(commands, a_stream_that_is_cut_leaves_its_command_running_and_can_be_resumed) {
    const struct session *session = serve_one();
    struct call *stream = begin_stream(session, "echo first; " GATE "echo second; exit 3", "");
    WAIT_UNTIL(text_equal(streamed(stream, "stdout"), "first\n"));
    EXPECT_JSON(stream->events, "[{'id': '6-0', 'data': {'offset': 0}}]");
    const char *path = format("%s/execs/%s", session->path, call_header(stream, "Warmbox-Exec-Id"));
    call_cut(stream);
    EXPECT_JSON(get(path), "{'status': 'running', 'exit_code': null}");

    struct call *resumed = BEGIN(.path = path, .headers = { ACCEPT_EVENTS, "Last-Event-ID: 6-0" });
    open_gate(session);
    EXPECT_JSON(stream_exit(resumed), "{'status': 'exited', 'exit_code': 3, 'stdout': ''}");
    cr_assert_str_eq(streamed(resumed, "stdout"), "second\n");
    EXPECT_JSON(get(path), "{'exit_code': 3, 'stdout': 'first\\nsecond\\n'}");
}

E2E(commands, a_buffered_one_goes_on_when_its_client_leaves) {
    const struct session *session = serve_one();
    struct call *call = begin_exec(session, GATE "echo done", "");
    const char *path = await_first_exec(session);
    call_cut(call);
    open_gate(session);
    EXPECT_JSON(await_exit(path), "{'exit_code': 0, 'stdout': 'done\\n'}");
}

E2E(commands, input_is_closed_unless_asked_for_and_holds_nothing_up) {
    const struct session *session = serve_one();
    EXPECT(exec(session, "cat", ""), 200, "{'exit_code': 0, 'stdout': ''}");
    EXPECT(exec(session, "echo hi", "'stdin': true"), 200, "{'exit_code': 0, 'stdout': 'hi\\n'}");
    EXPECT(exec(session, "cat", "'stdin': 'fed'"), 200, "{'exit_code': 0, 'stdout': 'fed'}");
    EXPECT(exec(session, "echo unread", format("'stdin': '%s'", repeated("x", 2 * MIB))), 200,
           "{'exit_code': 0, 'stdout': 'unread\\n'}");
}

E2E(commands, twenty_mebibytes_of_input_arrive_whole) {
    const struct buffer *input = every_byte(20 * MIB);
    const char *body = format("{\"command\": \"sha256sum >&2; false\", \"encoding\": \"base64\","
                              " \"stdin\": \"%s\"}",
                              base64_of(input));
    struct buffer *sum = kept_buffer();
    buffer_printf(sum, "%s  -\n", sha256_of(input->data, input->size));
    EXPECT(CALL(.method = "POST", .path = under(serve_one(), "exec"), .body = body), 200,
           format("{'exit_code': 1, 'stderr': '%s'}", base64_of(sum)));
}

E2E(commands, open_input_is_fed_piece_by_piece) {
    const struct session *session = serve_one();
    const char *job = background(session, "cat", "'stdin': true");
    EXPECT(post(job, "stdin", "{'data': 'one\\n'}"), 200, "{'status': 'running', 'stdout': ''}");
    await_output(job, "one\n");
    EXPECT(post(job, "stdin", "{'data': 'dHdv', 'encoding': 'base64', 'eof': true}"), 200, NULL);
    EXPECT_JSON(await_exit(job), "{'exit_code': 0, 'stdout': 'one\\ntwo'}");

    EXPECT_ERROR(post(job, "stdin", "{'data': 'late'}"), 409, "conflict", "");
    EXPECT_ERROR(post(background(session, "sleep 600", ""), "stdin", "{'data': 'x'}"), 409,
                 "conflict", "");
}

static bool has_ended_after_reading(const char *job, struct buffer *seen) {
    const json_t *part = get(format("%s?stdout_offset=%zu", job, seen->size));
    buffer_puts(seen, text_at(part, "stdout"));
    cr_assert_eq(number_at(part, "stdout_offset"), (double)seen->size);
    return !matches(part, "{'status': 'running'}");
}

E2E(commands, a_background_one_is_read_by_offset_with_no_gap_or_repeat) {
    const char *job =
        background(serve_one(), "for i in $(seq 100); do echo $i; sleep 0.02; done; exit 5", "");
    struct buffer *seen = kept_buffer();
    await_output(job, "1\n");
    has_ended_after_reading(job, seen);
    client_run(1000); /* away */
    WAIT_UNTIL(has_ended_after_reading(job, seen));
    cr_assert_str_eq(buffer_text(seen), numbered_lines(100));
    EXPECT_JSON(get(job), "{'status': 'exited', 'exit_code': 5}");
}

E2E(commands, a_background_one_outlasts_the_command_cap) {
    SERVE();
    const struct session *session = create("{'limits': {'command': '500ms'}}");
    EXPECT_JSON(await_exit(background(session, "sleep 1", "")), "{'exit_code': 0}");
    EXPECT_JSON(await_exit(background(session, "sleep 600", "'timeout': 1")),
                "{'status': 'timeout'}");
}

E2E(commands, they_are_listed_oldest_first_without_output) {
    const struct session *session = serve_one();
    run(session, "echo first");
    background(session, "sleep 600", "");
    EXPECT_JSON(get(under(session, "execs")),
                "{'execs': [{'status': 'exited', 'stdout': ''}, {'status': 'running'}]}");
    EXPECT_ERROR(CALL(.path = under(session, "execs/x-0123456789abcdef")), 404, "not_found", "");
}

E2E(commands, a_signal_is_named_or_numbered_and_is_term_by_default) {
    static const struct {
        const char *request;
        int signal;
    } cases[] = { { "{}", SIGTERM },
                  { "{'signal': 'SIGINT'}", SIGINT },
                  { "{'signal': 'HUP'}", SIGHUP },
                  { "{'signal': 9}", SIGKILL } };
    const struct session *session = serve_one();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *job = background(session, "echo up; exec sleep 600", "");
        await_output(job, "up");
        EXPECT_ERROR(post(job, "signal", "{'signal': 'SIGNOPE'}"), 400, "invalid", "signal");
        EXPECT(post(job, "signal", cases[i].request), 200, NULL);
        EXPECT_JSON(await_exit(job), format("{'status': 'killed', 'signal': %d, 'exit_code': null}",
                                            cases[i].signal));
        EXPECT_ERROR(post(job, "signal", "{}"), 409, "conflict", "");
    }
}

E2E(commands, a_signal_can_be_caught_and_kill_reaches_the_whole_tree) {
    const struct session *session = serve_one();
    const char *job = background(session,
                                 "trap 'echo caught' USR1; "
                                 "setsid sh -c 'echo up; exec tail -f /dev/null' & "
                                 "while :; do sleep 0.05; done",
                                 "");
    await_output(job, "up");
    EXPECT(post(job, "signal", "{'signal': 'USR1'}"), 200, NULL);
    await_output(job, "caught");
    WAIT_UNTIL(runs(session, "tail"));

    EXPECT(post(job, "signal", "{'signal': 'KILL'}"), 200, NULL);
    await_exit(job);
    WAIT_UNTIL(!runs(session, "tail"));
}

E2E(commands, a_terminal_has_its_size_and_carries_both_streams) {
    const struct session *session = serve_one();
    EXPECT(exec(session, "test -t 0 || test -t 1", ""), 200, "{'exit_code': 1}");
    EXPECT(exec(session, "stty size; echo error >&2", "'pty': true"), 200,
           "{'exit_code': 0, 'stdout': '24 80\\r\\nerror\\r\\n', 'stderr': ''}");
    EXPECT(exec(session, "stty size </dev/tty", "'pty': {'cols': 132, 'rows': 50}"), 200,
           "{'stdout': '50 132\\r\\n'}");
}

E2E(commands, a_terminal_takes_keys_and_a_new_size) {
    const char *job = background(serve_one(), "read -r name; echo hello $name; stty size; exec cat",
                                 "'pty': true");
    EXPECT(post(job, "resize", "{'cols': 100, 'rows': 40}"), 200, NULL);
    EXPECT(post(job, "stdin", "{'data': 'world\\n'}"), 200, NULL);
    await_output(job, "hello world\r\n40 100\r\n");
    EXPECT(post(job, "stdin", "{'data': 'a\\n'}"), 200, NULL);
    await_output(job, "a\r\na\r\n");
    EXPECT(post(job, "stdin", "{'data': '\\u0003'}"), 200, NULL);
    EXPECT_JSON(await_exit(job), "{'status': 'killed', 'signal': 2}");
}

E2E(commands, deleting_the_session_ends_them_with_the_reason) {
    const struct session *session = serve_one();
    struct call *buffered = begin_exec(session, "sleep 600", "");
    await_first_exec(session);
    struct call *stream = begin_stream(session, "echo up; sleep 600", "");
    WAIT_UNTIL(*streamed(stream, "stdout"));
    destroy(session);

    const char *ending = "{'status': 'killed', 'exit_code': null, 'end_reason': 'deleted'}";
    EXPECT(call_wait(buffered), 200, ending);
    EXPECT_JSON(stream_exit(stream), ending);
}

E2E(commands, another_generation_is_a_conflict) {
    const struct session *session = serve_one();
    EXPECT_ERROR(exec(session, "touch ran", "'if_generation': 2"), 409, "conflict", "generation");
    EXPECT(exec(session, "ls", "'if_generation': 1"), 200, "{'exit_code': 0, 'stdout': ''}");
}
