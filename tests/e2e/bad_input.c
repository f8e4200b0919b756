/* Bad requests and bad clients get a clear error, harm no session and leak nothing. */
#include <sys/socket.h>

#include "states.h"

struct refusal {
    const char *input, *words;
};

static void expect_all_invalid(const char *method, const char *path, const struct refusal *cases,
                               size_t count) {
    for (size_t i = 0; i < count; i++)
        expect_error(format("%.200s", cases[i].input), api(method, path, cases[i].input), 400,
                     "invalid", cases[i].words);
}

static void expect_raw_error(const char *request, int status, const char *code) {
    const char *reply = last_words(raw_send(request));
    cr_assert(text_starts(reply, format("HTTP/1.1 %d ", status)) && strstr(reply, code),
              "%.200s got %s", request, reply);
}

E2E(bad_input, malformed_http_is_refused_and_the_connection_closed) {
    SERVE();
    const struct session *session = create("{}");
    const char *requests[] = {
        "nonsense\r\n\r\n",
        "\x16\x03\x01\x02\x01\x01",
        "GET /healthz HTTP/1.1\r\nno colon here\r\n\r\n",
        "POST /v1/sessions HTTP/1.1\r\nHost: a\r\nContent-Length: -1\r\n\r\n",
        raw_head("POST", "/v1/sessions", 2, "Content-Length: 3\r\n"),
        raw_head("POST", "/v1/sessions", 2, "Transfer-Encoding: chunked\r\n"),
        raw_head("GET", "/v1/sessions?label=%zz", 0, "Connection: close\r\n"),
        raw_head("GET", under(session, "files?path=a%00b"), 0, "Connection: close\r\n"),
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        expect_raw_error(requests[i], 400, "\"invalid\"");
    expect_raw_error(raw_head("GET", "/healthz", 0, format("X: %s\r\n", repeated("x", 100 * KIB))),
                     431, "\"too_large\"");
    expect_working(session);
}

E2E(bad_input, an_unknown_route_or_method_is_refused) {
    SERVE(.template = NO_POOL);
    EXPECT_ERROR(api("GET", "/v1/nothing", NULL), 404, "not_found", "");
    const struct call *call = api("PUT", "/v1/sessions", "{}");
    EXPECT_ERROR(call, 405, "method_not_allowed", "");
    EXPECT_TEXT(call_header(call, "Allow"), "GET");
    EXPECT_TEXT(call_header(call, "Allow"), "POST");
}

E2E(bad_input, a_bad_claim_names_its_fault_and_takes_no_sandbox) {
    const struct refusal cases[] = {
        { "{'template': ", "JSON" },
        { "{} trailing", "JSON" },
        { "{'template': '\xff'}", "JSON" },
        { repeated("[", 100000), "JSON" },
        { "[]", "object" },
        { "{'templat': 'default'}", "template" },
        { "{'template': 'defualt'}", "defualt" },
        { "{'template': 7}", "template" },
        { "{'provider': 'cloud'}", "cloud" },
        { "{'limits': {'memroy': '1MiB'}}", "memory" },
        { "{'limits': {'memory': 'plenty'}}", "memory" },
        { "{'limits': {'memory': 1e30}}", "memory" },
        { "{'limits': {'pids': 0}}", "pids" },
        { "{'limits': 3}", "limits" },
        { "{'expires_in': -1}", "expires_in" },
        { "{'wait': 'soon'}", "wait" },
        { "{'env': {'A=B': 'c'}}", "env" },
        { "{'env': {'A': ['b']}}", "env" },
        { "{'env': {'A': 'b\\u0000c'}}", "" },
        { "{'labels': ['a']}", "labels" },
        { "{'idle': 5}", "idle" },
        { "{'idle': {'suspnd': 1}}", "suspend" },
        { "{'idle': {'suspend': 'soon'}}", "suspend" },
        { "{'idle': {'suspend': 61}}", "suspend" },
        { "{'idle': {'hibernate': -1}}", "hibernate" },
        { "{'idle': {'hibernate': 'never'}}", "hibernate" },
        { "{'checkpoint': 'call'}", "checkpoint" },
        { "{'checkpoint': {'when': 'sometimes'}}", "when" },
        { "{'checkpoint': {'keep': 11}}", "keep" },
        { "{'checkpoint': {'keep': 1.5}}", "keep" },
        { "{'checkpoint': {'retain': '2d'}}", "retain" },
        { "{'checkpoint': {'exclude': [1]}}", "exclude" },
        { "{'checkpoint': {'exclude': ['']}}", "exclude" },
        { "{'checkpoint': {'exclude': ['../up']}}", "exclude" },
    };
    SERVE();
    expect_all_invalid("POST", "/v1/sessions", cases, COUNT_OF(cases));
    EXPECT_JSON(get("/v1/events"), "{'events': []}");
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 1);
}

E2E(bad_input, a_bad_command_names_its_fault_and_runs_nothing) {
    static const struct refusal cases[] = {
        { "{}", "command" },
        { "{'command': 'true', 'argv': ['true']}", "argv" },
        { "{'comand': 'true'}", "command" },
        { "{'command': ['true']}", "command" },
        { "{'command': 'true\\u0000; false'}", "" },
        { "{'argv': []}", "argv" },
        { "{'argv': ['echo', 1]}", "argv" },
        { "{'command': 'true', 'timeout': '11m'}", "timeout" },
        { "{'command': 'true', 'encoding': 'hex'}", "encoding" },
        { "{'command': 'cat', 'encoding': 'base64', 'stdin': '!!'}", "base64" },
        { "{'command': 'true', 'background': 'yes'}", "background" },
        { "{'command': 'true', 'restart': true}", "background" },
        { "{'command': 'cat', 'background': true, 'restart': true, 'stdin': 'x'}", "stdin" },
        { "{'command': 'true', 'pty': {'cols': 70000, 'rows': 1}}", "cols" },
    };
    SERVE();
    const struct session *session = create("{}");
    expect_all_invalid("POST", under(session, "exec"), cases, COUNT_OF(cases));
    EXPECT_JSON(get(under(session, "execs")), "{'execs': []}");
    expect_working(session);
}

E2E(bad_input, a_bad_checkpoint_rollback_or_fork_names_its_fault_and_changes_nothing) {
    const struct refusal names[] = {
        { "{'name': ''}", "name" },      { "{'name': 7}", "name" },
        { "{'nmae': 'a'}", "name" },     { "{'name': 'c-1'}", "c-" },
        { "{'name': 'a\\u0000b'}", "" }, { format("{'name': '%s'}", repeated("n", 129)), "128" },
    };
    static const struct refusal forks[] = {
        { "{'checkpoint': 7}", "checkpoint" },     { "{'chekpoint': 'a'}", "checkpoint" },
        { "{'expires_in': '8d'}", "expires_in" },  { "{'env': {'A=B': 'c'}}", "env" },
        { "{'template': 'default'}", "template" },
    };
    SERVE();
    const struct session *session = create("{}");
    expect_all_invalid("POST", under(session, "checkpoints"), names, COUNT_OF(names));
    expect_all_invalid("POST", under(session, "fork"), forks, COUNT_OF(forks));
    expect_all_invalid("POST", under(session, "rollback"), forks, COUNT_OF(forks));
    EXPECT_ERROR(act(session, "suspend", "{'now': true}"), 400, "invalid", "now");
    EXPECT_ERROR(act(session, "rollback", "{'checkpoint': 'none'}"), 404, "not_found", "none");
    const char *foreign = make_checkpoint(create("{}"), "theirs");
    EXPECT_ERROR(act(session, "fork", format("{'checkpoint': '%s'}", foreign)), 404, "not_found",
                 "");
    EXPECT_JSON(get(session->path), unchanged(session->json));

    const char *odd = format("%s \\n\\u00e9*:{}", repeated("n", 120));
    make_checkpoint(session, odd);
    roll_back(session, odd);
}

E2E(bad_input, a_bad_query_names_its_fault) {
    static const struct refusal cases[] = {
        { "limt=5", "limit" },      { "limit=0", "limit" },        { "limit=1001", "limit" },
        { "state=happy", "state" }, { "label=no-value", "label" }, { "cursor=%20", "cursor" },
    };
    SERVE(.template = NO_POOL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(cases[i].input, CALL(.path = format("/v1/sessions?%s", cases[i].input)), 400,
                     "invalid", cases[i].words);
}

static const char *claim_with_labels(int count) {
    struct buffer *labels = kept_buffer();
    for (int i = 0; i < count; i++)
        buffer_printf(labels, "%s'key-%d': 'value'", i ? ", " : "", i);
    return format("{'labels': {%s}}", buffer_text(labels));
}

static void expect_past_limit(const char *claim, const char *limit) {
    const struct call *refused = api("POST", "/v1/sessions", claim);
    cr_assert(refused->status == 400 || refused->status == 413);
    EXPECT_TEXT(text_at(refused->json, "error.message"), limit);
}

E2E(bad_input, a_session_has_at_most_64_labels) {
    SERVE();
    expect_past_limit(claim_with_labels(65), "64");
    cr_assert_eq(json_object_size(at(create(claim_with_labels(64))->json, "labels")), 64);
}

static const char *claim_excluding(size_t patterns, size_t length) {
    const char *pattern = format("'%s'", repeated("p", length));
    return format("{'checkpoint': {'exclude': [%s%s]}}",
                  repeated(format("%s, ", pattern), patterns - 1), pattern);
}

E2E(bad_input, a_session_excludes_at_most_64_patterns_of_255_bytes) {
    SERVE();
    expect_past_limit(claim_excluding(65, 1), "64");
    expect_past_limit(claim_excluding(1, 256), "255");
    run_saved(create(claim_excluding(64, 255)), "touch file");
}

E2E(bad_input, an_oversized_body_is_refused_before_it_is_sent) {
    SERVE();
    const struct session *session = create(format("{}%s", repeated(" ", 2 * MIB - 2)));
    const char *waits = "Expect: 100-continue\r\nConnection: close\r\n";
    expect_raw_error(raw_head("POST", "/v1/sessions", 2 * MIB + 1, waits), 413, "\"too_large\"");
    expect_raw_error(raw_head("POST", under(session, "exec"), 48 * MIB + 1, waits), 413,
                     "\"too_large\"");
    EXPECT_ERROR(CALL(.method = "POST", .path = "/v1/sessions", .body = repeated(" ", 3 * MIB),
                      .headers = { "Transfer-Encoding: chunked" }),
                 413, "too_large", "");
    expect_working(session);
}

E2E(bad_input, slow_clients_hold_up_nobody_and_are_timed_out) {
    SERVE();
    int slow[50];
    for (size_t i = 0; i < COUNT_OF(slow); i++)
        slow[i] = raw_send("GET /healthz HTTP/1.1\r\nHost: loc");
    expect_working(create("{}"));
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        const char *reply = last_words(slow[i]);
        EXPECT_TEXT(reply, "HTTP/1.1 408 ");
        EXPECT_TEXT(reply, "\"timeout\"");
    }
}

static void vanish_after(const char *request, bool reset) {
    AUTO_FD int fd = raw_send(request);
    struct linger abrupt = { .l_onoff = reset };
    cr_assert_eq(setsockopt(fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt), 0);
    client_run(10);
}

E2E(bad_input, clients_that_vanish_leak_no_descriptor_process_or_file) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    run(session, "truncate -s 100M big");
    const char *job = background(session, "exec sleep 600", "");
    const char *requests[] = {
        "",
        "GET /v1/po",
        format("%s{", raw_head("POST", "/v1/sessions", 100, "")),
        format("%shalf", raw_head("PUT", under(session, "files?path=new"), 100, "")),
        format("%shalf", raw_head("PUT", under(session, "archive"), 100, "")),
        raw_head("GET", under(session, "files?path=big"), 0, ""),
        raw_head("GET", under(session, "archive"), 0, ""),
        raw_head("GET", "/v1/events", 0, ACCEPT_EVENTS "\r\n"),
        raw_head("GET", job, 0, ACCEPT_EVENTS "\r\n"),
        raw_head("GET", format("%s?wait=true", job), 0, ""),
    };
    /* The first follower of events may make the daemon open a lasting connection to Redis. */
    struct call *follower = BEGIN(.path = "/v1/events", .headers = { ACCEPT_EVENTS });
    WAIT_UNTIL(json_array_size(follower->events) > 0);
    get(session->path);
    size_t descriptors = daemon_descriptors();
    size_t processes = count_lines(processes_of(session->sandbox));

    for (int round = 0; round < 6; round++)
        for (size_t i = 0; i < COUNT_OF(requests); i++)
            vanish_after(requests[i], round % 2);

    WAIT_UNTIL(daemon_descriptors() <= descriptors);
    WAIT_UNTIL(count_lines(processes_of(session->sandbox)) == processes);
    cr_assert_str_eq(run(session, "ls -A"), "big\n");
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 1);
}

E2E(bad_input, a_body_of_too_many_values_is_refused_before_it_is_parsed) {
    SERVE();
    const struct session *session = create("{}");
    const char *values = format("{'argv': [%s{}]}", repeated("{},", 60000));
    EXPECT_ERROR(api("POST", under(session, "exec"), values), 413, "too_large", "values");
    const char *commas = format("'stdin': '%s'", repeated("\\',{[", 60000));
    EXPECT(exec(session, "wc -c", commas), 200, "{'stdout': '240000\\n'}");
}

E2E(bad_input, a_request_that_is_cut_short_is_told_so) {
    START(.template = NO_POOL);
    int peer = raw_send(format("%s{", raw_head("POST", "/v1/sessions", 100, "")));
    cr_assert_eq(shutdown(peer, SHUT_WR), 0);
    char reply[512] = "";
    cr_assert_gt(fd_read_all(peer, reply, sizeof reply - 1), 0);
    EXPECT_TEXT(reply, "HTTP/1.1 400");
}

E2E(bad_input, a_name_that_resembles_none_gets_the_whole_list) {
    SERVE();
    const struct session *session = create("{}");
    const char *path = background(session, "true", "");
    EXPECT_ERROR(CALL(.path = format("%s?offset=0", path)), 400, "invalid",
                 "stdout_offset, stderr_offset");
    EXPECT_ERROR(api("PATCH", session->path, "{'limits': {'memory': 1}}"), 400, "invalid", "cost");
    EXPECT_ERROR(put_file(session, "~/x", ""), 400, "invalid", "/home/user");
}
