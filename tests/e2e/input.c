/* Input that a command does not read, or does not get. */
#include "harness.h"

static struct call *feed(const char *exec_path, const char *fields) {
    return BEGIN(.method = "POST", .path = format("%s/stdin", exec_path),
                 .body = quoted(format("{%s}", fields)));
}

static const char *bytes_as(const char *field, size_t size) {
    return format("'%s': '%s'", field, repeated("1234567\\n", size / 8));
}

E2E(input, writes_that_wait_are_bounded_and_a_signal_still_gets_through) {
    SERVE();
    const struct session *session = create("{}");
    const char *deaf = background(session, "sleep 600", "'stdin': true");
    struct call *writes[17];
    const char *fields = bytes_as("data", 128 * KIB);
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        writes[i] = feed(deaf, fields);
    size_t turn = 0;
    WAIT_UNTIL(writes[turn = (turn + 1) % COUNT_OF(writes)]->done);
    EXPECT_ERROR(writes[turn], 429, "throttled", "earlier writes");

    expect_working(session);
    EXPECT(api("POST", format("%s/signal", deaf), "{'signal': 'KILL'}"), 200, NULL);
    EXPECT_ERROR(call_wait(writes[(turn + 1) % COUNT_OF(writes)]), 409, "conflict", "not open");
}

E2E(input, what_background_commands_have_not_read_is_bounded) {
    SERVE();
    const struct session *session = create("{}");
    const char *fields =
        format("'background': true, 'stdin': '%s'", repeated("12345678", 33 * MIB / 8));
    EXPECT(exec(session, "sleep 600", fields), 200, NULL);
    EXPECT(exec(session, "sleep 600", fields), 200, NULL);
    EXPECT_ERROR(exec(session, "sleep 600", fields), 429, "throttled", "stdin");
    expect_working(session);
}

E2E(input, a_refused_write_does_not_use_up_its_key) {
    SERVE();
    const char *closed = background(create("{}"), "sleep 600", "");
    for (int attempt = 0; attempt < 2; attempt++)
        EXPECT_ERROR(CALL(.method = "POST", .path = format("%s/stdin", closed),
                          .body = quoted("{'data': 'x'}"), .headers = { "Idempotency-Key: k" }),
                     409, "conflict", "not open");
}

E2E(input, a_terminal_that_its_command_has_closed_takes_none) {
    SERVE();
    const struct session *session = create("{}");
    const char *path = background(
        session, "exec </dev/null >/dev/null 2>&1; touch closed; sleep 600", "'pty': true");
    WAIT_UNTIL(get_file(session, "closed")->status == 200);
    EXPECT_ERROR(call_wait(feed(path, bytes_as("data", 240 * KIB))), 409, "conflict", "not open");
    EXPECT_JSON(get(path), "{'status': 'running'}");
}

E2E(input, eof_on_a_terminal_ends_an_unfinished_line_too) {
    SERVE();
    const char *cat = background(create("{}"), "cat", "'pty': true");
    EXPECT(call_wait(feed(cat, "'data': 'abc', 'eof': true")), 200, NULL);
    EXPECT_JSON(await_exit(cat), "{'status': 'exited', 'exit_code': 0, 'stdout': 'abcabc'}");
}

E2E(input, a_command_whose_input_went_with_the_daemon_is_killed_and_never_sees_an_end) {
    SERVE();
    const char *path = background(create("{}"), GATE "wc -c", bytes_as("stdin", 2 * MIB));
    daemon_stop(warmbox, SIGTERM);
    daemon_start(warmbox);
    EXPECT_JSON(await_exit(path), "{'status': 'killed', 'stdout': ''}");
}
