/* A retry with the same key repeats no effect. */
#include <poll.h>
#include <sys/socket.h>

#include "states.h"

#define KEY "Idempotency-Key: retry-me"

static struct request keyed(const char *path, const char *json) {
    return (
        struct request){ .method = "POST", .path = path, .body = quoted(json), .headers = { KEY } };
}

static struct call *send_keyed(struct request request) {
    return make_call(&warmbox->api, &request);
}

static struct call *replayed(struct call *call) {
    EXPECT_TEXT(call_header(call, "Idempotent-Replayed"), "true");
    return call;
}

static bool readable(int fd) {
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static bool forward_until_reply(int client, int server) {
    char bytes[4096];
    ssize_t size = recv(client, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size > 0)
        cr_assert_eq(fd_write_all(server, bytes, (size_t)size), 0);
    return readable(server);
}

/* Sends the request through a relay that hangs up as the reply arrives. */
static void lose_reply(struct request request) {
    int port = 0;
    AUTO_FD int listener = net_reserve(&port);
    cr_assert_eq(listen(listener, 1), 0);
    struct endpoint relay = warmbox->api;
    TEXT_COPY(relay.url, format("http://127.0.0.1:%d", port));
    struct call *call = begin_call(&relay, &request);

    WAIT_UNTIL(readable(listener));
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    AUTO_FD int server = net_connect(warmbox->port);
    WAIT_UNTIL(forward_until_reply(client, server));
    fd_release(&client);
    cr_assert_neq(call_wait(call)->result, CURLE_OK);
}

E2E(idempotency, a_create_whose_client_left_goes_on_and_is_found_again) {
    SERVE(.template = NO_POOL ", start: 'sleep 1; touch /tmp/up', ready: 'test -e /tmp/up'");
    struct request claim = keyed("/v1/sessions", "{'labels': {'job': 'once'}}");
    struct call *first = begin_call(&warmbox->api, &claim);
    WAIT_UNTIL(count_at(get("/v1/sessions?label=job=once"), "sessions") == 1);
    call_cut(first);

    const struct session *session = session_from(replayed(send_keyed(claim)));
    EXPECT_JSON(get("/v1/sessions?label=job=once"),
                format("{'sessions': [{'id': '%s'}]}", session->id));
    cr_assert_gt(strcmp(text_at(session->json, "expires_at"), text_at(session->json, "created_at")),
                 0);
    cr_assert_str_eq(sandboxes(), format("%s\n", session->sandbox));
}

E2E(idempotency, a_create_whose_reply_was_lost_is_replayed_even_after_a_restart) {
    SERVE();
    struct request claim = keyed("/v1/sessions", "{}");
    lose_reply(claim);
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);

    const struct session *session = session_from(replayed(send_keyed(claim)));
    EXPECT_JSON(get("/v1/sessions"), format("{'sessions': [{'id': '%s'}]}", session->id));
}

E2E(idempotency, parallel_creates_with_one_key_make_one_session) {
    SERVE(.template = POOL_OF(2));
    struct request claim = keyed("/v1/sessions", "{}");
    struct call *calls[10];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = begin_call(&warmbox->api, &claim);
    const char *id = session_from(call_wait(calls[0]))->id;
    for (size_t i = 1; i < COUNT_OF(calls); i++)
        cr_assert_str_eq(session_from(call_wait(calls[i]))->id, id);
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 1);
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == 3);
}

E2E(idempotency, a_command_whose_reply_was_lost_runs_once) {
    SERVE();
    const struct session *session = create("{}");
    struct request append =
        keyed(under(session, "exec"), "{'command': 'echo $RANDOM-$$ | tee -a lines; exit 4'}");
    lose_reply(append);

    const json_t *result = EXPECT(replayed(send_keyed(append)), 200, "{'exit_code': 4}");
    cr_assert_eq(count_lines(text_at(result, "stdout")), 1);
    cr_assert_str_eq(run(session, "cat lines"), text_at(result, "stdout"));

    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT(replayed(send_keyed(append)), 200, dump(result));
    cr_assert_eq(count_lines(run(session, "cat lines")), 1);
}

E2E(idempotency, a_repeat_waits_for_the_command_that_is_still_running) {
    SERVE();
    const struct session *session = create("{}");
    struct request append =
        keyed(under(session, "exec"), "{'command': 'echo x >>lines; " GATE "cat lines'}");
    struct call *first = begin_call(&warmbox->api, &append);
    await_first_exec(session);
    struct call *second = begin_call(&warmbox->api, &append);
    open_gate(session);

    const json_t *result = EXPECT(call_wait(first), 200, "{'stdout': 'x\\n'}");
    EXPECT(replayed(call_wait(second)), 200, dump(result));
}

E2E(idempotency, repeated_input_is_fed_once) {
    SERVE();
    const char *job = background(create("{}"), "cat", "'stdin': true");
    struct request feed = keyed(format("%s/stdin", job), "{'data': 'once'}");
    EXPECT(send_keyed(feed), 200, NULL);
    EXPECT(replayed(send_keyed(feed)), 200, NULL);
    EXPECT(api("POST", feed.path, "{'eof': true}"), 200, NULL);
    EXPECT_JSON(await_exit(job), "{'stdout': 'once'}");
}

E2E(idempotency, a_key_with_another_request_is_a_conflict) {
    SERVE();
    struct call *first = send_keyed(keyed("/v1/sessions", "{}"));
    cr_assert_null(call_header(first, "Idempotent-Replayed"));
    const struct session *session = session_from(first);
    EXPECT_ERROR(send_keyed(keyed("/v1/sessions", "{'expires_in': 60}")), 409, "conflict", "");
    EXPECT_ERROR(send_keyed(keyed(under(session, "exec"), "{'command': 'touch ran'}")), 409,
                 "conflict", "");
    cr_assert_str_empty(run(session, "ls"));
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 1);
}

E2E(idempotency, a_refusal_does_not_use_up_the_key) {
    SERVE(.native = "max_sandboxes: 1");
    const struct session *holder = create("{}");
    struct request claim = keyed("/v1/sessions", "{'wait': 0}");
    EXPECT_ERROR(send_keyed(keyed("/v1/sessions", "{'template': 'none'}")), 400, "invalid", "");
    EXPECT_ERROR(send_keyed(claim), 503, "at_capacity", "");

    destroy(holder);
    await_full_pools();
    expect_working(session_from(send_keyed(claim)));
}

E2E(idempotency, a_key_has_at_most_255_characters) {
    SERVE();
    struct request claim = keyed("/v1/sessions", "{}");
    claim.headers[0] = format("Idempotency-Key: %s", repeated("k", 256));
    EXPECT_ERROR(send_keyed(claim), 400, "invalid", "255");
    claim.headers[0] = format("Idempotency-Key: %s", repeated("k", 255));
    EXPECT(send_keyed(claim), 201, NULL);
}

E2E(idempotency, a_small_result_outlives_a_flood_of_large_ones) {
    SERVE();
    const struct session *session = create("{}");
    struct request first = { .method = "POST",
                             .path = under(session, "exec"),
                             .body = quoted("{'command': 'echo first'}"),
                             .headers = { "Idempotency-Key: k" } };
    make_call(&warmbox->api, &first);
    for (int i = 0; i < 20; i++)
        background(session, "head -c 4M /dev/zero", "");
    WAIT_UNTIL(!find(at(get(under(session, "execs")), "execs"), "{'status': 'running'}"));
    EXPECT(make_call(&warmbox->api, &first), 200, "{'stdout': 'first\\n', 'truncated': false}");
}

E2E(idempotency, a_key_that_outlives_its_session_says_that_it_has_ended) {
    SERVE(.yaml = "keep_ended: 100ms\nreap_interval: 50ms");
    struct request claim = { .method = "POST",
                             .path = "/v1/sessions",
                             .headers = { "Idempotency-Key: k" } };
    const struct session *session = session_from(make_call(&warmbox->api, &claim));
    destroy(session);
    WAIT_UNTIL(CALL(.path = session->path)->status == 404);
    EXPECT_ERROR(make_call(&warmbox->api, &claim), 410, "ended", "Idempotency-Key");
}

static struct request keyed_action(const struct session *session, const char *action) {
    struct request request = keyed(under(session, action), "{}");
    request.headers[0] = format("Idempotency-Key: %s", action);
    return request;
}

E2E(idempotency, a_repeated_move_between_states_is_not_made_again) {
    static const char *const moves[][3] = { { "suspend", "resume", "running" },
                                            { "hibernate", "resume", "running" },
                                            { "resume", "suspend", "suspended" },
                                            { "rollback", "hibernate", "hibernated" } };
    SERVE();
    const struct session *session = create("{}");
    run(session, "touch file");
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        struct request move = keyed_action(session, moves[i][0]);
        lose_reply(move);
        const json_t *since = EXPECT(act(session, moves[i][1], ""), 200, NULL);
        EXPECT(replayed(send_keyed(move)), 200, format("{'id': '%s'}", session->id));
        EXPECT_JSON(EXPECT_STATE(session, moves[i][2]), unchanged(since));
    }
}

E2E(idempotency, a_repeated_checkpoint_or_fork_gives_the_first_even_after_a_restart) {
    SERVE();
    const struct session *session = create("{}");
    run(session, "echo 1 >file");
    struct request checkpoint = keyed(under(session, "checkpoints"), "{'name': 'once'}");
    struct request branch = keyed_action(session, "fork");
    struct call *twins[] = { begin_call(&warmbox->api, &checkpoint),
                             begin_call(&warmbox->api, &checkpoint) };
    const json_t *made = EXPECT(call_wait(twins[0]), 201, NULL);
    EXPECT(call_wait(twins[1]), 201, dump(made));
    lose_reply(branch);
    run(session, "echo 2 >file; touch more");
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);

    EXPECT(replayed(send_keyed(checkpoint)), 201, dump(made));
    cr_assert_str_eq(run(session_from(replayed(send_keyed(branch))), "cat file"), "1\n");
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 2);
    cr_assert_eq(count_events(session, "checkpoint.created"), 1);
    EXPECT_ERROR(send_keyed(keyed(checkpoint.path, "{'name': 'other'}")), 409, "conflict", "");
}

E2E(idempotency, a_refused_rollback_or_checkpoint_does_not_use_up_the_key) {
    SERVE();
    const struct session *session = create("{}");
    struct request rollback = keyed(under(session, "rollback"), "{'checkpoint': 'later'}");
    EXPECT_ERROR(send_keyed(rollback), 404, "not_found", "later");
    make_checkpoint(session, "later");
    EXPECT_ERROR(send_keyed(keyed(under(session, "checkpoints"), "{'name': 'later'}")), 409,
                 "conflict", "later");
    EXPECT(send_keyed(rollback), 200, "{'generation': 2}");
}

E2E(idempotency, a_command_of_an_earlier_sandbox_is_never_run_again) {
    SERVE();
    const struct session *session = create("{}");
    struct request append =
        keyed(under(session, "exec"), "{'command': 'echo 1 | tee -a lines; exit 4'}");
    lose_reply(append);
    struct request endless = keyed(append.path, "{'command': 'echo 2 >>lines; sleep 600'}");
    endless.headers[0] = "Idempotency-Key: another";
    struct call *first = begin_call(&warmbox->api, &endless);
    WAIT_UNTIL(count_lines(run(session, "cat lines")) == 2);
    crash(session);

    EXPECT(call_wait(first), 200, "{'status': 'lost'}");
    EXPECT(replayed(send_keyed(endless)), 200, "{'status': 'lost'}");
    EXPECT(replayed(send_keyed(append)), 200,
           "{'exit_code': 4, 'stdout': '1\\n', 'truncated': false}");
    cr_assert_str_eq(run(session, "cat lines"), "1\n2\n");
}
