/* Output is bytes: all of them arrive, or the reply says how many did not. */
#include "harness.h"

#define FLOOD "seq 200000; printf last"
#define SLOWLY .bytes_per_second = MIB

static void expect_flood(const char *text) {
    const char *wanted = format("%slast", numbered_lines(200000));
    cr_assert_eq(strlen(text), strlen(wanted));
    cr_assert(text_equal(text, wanted));
}

E2E(output, a_slow_reader_gets_all_of_a_buffered_reply) {
    SERVE();
    const struct call *call = CALL(.method = "POST", .path = under(create("{}"), "exec"),
                                   .body = exec_body(FLOOD, ""), SLOWLY);
    expect_flood(text_at(EXPECT(call, 200, "{'truncated': false}"), "stdout"));
}

E2E(output, a_slow_reader_gets_all_of_a_stream_whatever_the_cap) {
    SERVE();
    const struct session *session = create("{'limits': {'output': '4KiB'}}");
    struct call *call = BEGIN(.method = "POST", .path = under(session, "exec"),
                              .body = exec_body(FLOOD "; echo aside >&2", ""),
                              .headers = { ACCEPT_EVENTS }, SLOWLY);
    EXPECT_JSON(stream_exit(call), "{'exit_code': 0, 'truncated': false, 'dropped_bytes': 0}");
    expect_flood(streamed(call, "stdout"));
    cr_assert_str_eq(streamed(call, "stderr"), "aside\n");
}

E2E(output, a_slow_reader_gets_all_of_a_background_command) {
    SERVE();
    const char *job = background(create("{}"), FLOOD, "");
    struct call *stream = BEGIN(.path = job, .headers = { ACCEPT_EVENTS }, SLOWLY);
    struct call *whole = BEGIN(.path = format("%s?wait=true", job), SLOWLY);
    EXPECT_JSON(stream_exit(stream), "{'exit_code': 0}");
    expect_flood(streamed(stream, "stdout"));
    expect_flood(text_at(EXPECT(call_wait(whole), 200, "{'truncated': false}"), "stdout"));
}

E2E(output, a_slow_reader_gets_all_of_a_terminal) {
    SERVE();
    struct call *call = BEGIN(.method = "POST", .path = under(create("{}"), "exec"),
                              .body = exec_body("stty -opost; " FLOOD, "'pty': true"),
                              .headers = { ACCEPT_EVENTS }, SLOWLY);
    EXPECT_JSON(stream_exit(call), "{'exit_code': 0}");
    expect_flood(streamed(call, "stdout"));
}

E2E(output, what_a_background_command_dropped_is_counted) {
    SERVE();
    const json_t *result =
        await_exit(background(create("{'limits': {'output': '64KiB'}}"), FLOOD, ""));
    size_t total = strlen(numbered_lines(200000)) + strlen("last");
    EXPECT_JSON(result, format("{'truncated': true, 'dropped_bytes': %zu, 'stdout_offset': %zu}",
                               total - strlen(text_at(result, "stdout")), total));
    EXPECT_TEXT(text_at(result, "stdout"), "200000\nlast");
}

E2E(output, a_reader_that_stops_holds_the_command_back_and_costs_no_memory) {
    limit_quarantine();
    SERVE();
    const struct session *session = create("{}");
    uint64_t peak_bytes = daemon_peak_bytes();
    const char *body = exec_body("yes | head -c 200M", "");
    const char *head = raw_head("POST", under(session, "exec"), strlen(body), ACCEPT_EVENTS "\r\n");
    int reader = raw_send(format("%s%s", head, body));
    const char *job = await_first_exec(session);

    client_run(1500); /* long enough to print it all */
    EXPECT_JSON(get(under(session, "execs")), "{'execs': [{'status': 'running'}]}");
    expect_working(session);
    cr_assert_lt(daemon_peak_bytes() - peak_bytes, 32 * MIB);

    fd_release(&reader);
    EXPECT_JSON(await_exit(job), "{'exit_code': 0, 'stdout_offset': 209715200}");
}

E2E(output, base64_carries_every_byte_both_ways) {
    SERVE();
    const char *bytes = base64_of(every_byte(256));
    EXPECT(exec(create("{}"), "cat", format("'encoding': 'base64', 'stdin': '%s'", bytes)), 200,
           format("{'stdout': '%s', 'stdout_offset': 256}", bytes));
}

E2E(output, text_keeps_nul_and_replaces_invalid_bytes) {
    SERVE();
    EXPECT(exec(create("{}"), "printf 'a\\0b\\377c\\r\\n\\303\\251'", ""), 200,
           "{'stdout': 'a\\u0000b\\ufffdc\\r\\n\\u00e9', 'stdout_offset': 9}");
}

E2E(output, a_character_that_is_split_between_writes_is_streamed_whole) {
    SERVE();
    const struct session *session = create("{}");
    struct call *call = begin_stream(session, "printf 'a\\342\\202'; " GATE "printf '\\254'", "");
    WAIT_UNTIL(*streamed(call, "stdout"));
    open_gate(session);
    stream_exit(call);
    cr_assert_str_eq(streamed(call, "stdout"), "a\u20ac");
}

E2E(output, text_that_looks_like_an_event_stays_text) {
    SERVE();
    struct call *call =
        begin_stream(create("{}"), "printf '\\n\\nevent: exit\\ndata: {}\\n\\n'; exit 2", "");
    EXPECT_JSON(stream_exit(call), "{'exit_code': 2}");
    cr_assert_str_eq(streamed(call, "stdout"), "\n\nevent: exit\ndata: {}\n\n");
}
