/* Work outlives its session, for as long as `retain` says. */
#include "states.h"

E2E(ending, a_warning_comes_first_and_from_then_on_all_is_saved) {
    SERVE();
    const struct session *session = create("{'expires_in': 15, 'checkpoint': {'when': 'idle'}}");
    struct call *events = BEGIN(.path = "/v1/events", .headers = { ACCEPT_EVENTS });
    run_unsaved(session, "mkdir early");
    const char *job = background(session, "read -r _; mkdir last; exec sleep 600", "'stdin': true");

    const char *warning = format("{'event': 'session.expiring', 'data': {'expires_at': '%s'}}",
                                 text_at(session->json, "expires_at"));
    WAIT_UNTIL(find(events->events, warning));
    run_saved(session, "mkdir warned");
    EXPECT(api("POST", format("%s/stdin", job), "{'eof': true}"), 200, NULL);
    cr_assert_geq(seconds_at(find(events->events, warning), "data.at"),
                  seconds_at(session->json, "created_at") + 11.99);

    await_end(session, "expired");
    EXPECT_JSON(get(under(session, "dir")),
                "{'entries': [{'name': 'early'}, {'name': 'last'}, {'name': 'warned'}]}");
    cr_assert_eq(count_events(session, "session.expiring"), 1);
}

E2E(ending, an_expired_session_is_read_and_forked_until_it_is_deleted) {
    SERVE(.yaml = "keep_ended: 100ms\nreap_interval: 50ms");
    const struct session *session = create("{'env': {'WORD': 'kept'}, 'limits': {'pids': 64}}");
    run(session, "echo 1 >file");
    make_checkpoint(session, "first");
    run(session, "echo 2 >file");
    const json_t *ended = expire(session);
    cr_assert_float_eq(seconds_at(ended, "retained_until") - seconds_at(ended, "ended_at"), 86400,
                       0.01);
    client_run(200); /* past keep_ended */
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);

    cr_assert_str_eq(file_text(session, "file"), "2\n");
    EXPECT(CALL(.path = under(session, "archive")), 200, NULL);
    cr_assert_not_null(
        find(at(get(under(session, "checkpoints")), "checkpoints"), "{'name': 'first'}"));
    EXPECT_ERROR(put_file(session, "file", "3"), 410, "ended", "expired");
    EXPECT_ERROR(act(session, "rollback", ""), 410, "ended", "expired");
    const struct session *latest = fork_of(session, "{}");
    const struct session *first = fork_of(session, "{'checkpoint': 'first'}");
    EXPECT_JSON(latest->json, "{'limits': {'pids': 64}}");
    cr_assert_str_eq(run(latest, "cat file; echo $WORD"), "2\nkept\n");
    cr_assert_str_eq(run(first, "cat file"), "1\n");

    destroy(latest);
    destroy(first);
    destroy(session);
    cr_assert_geq(get_file(session, "file")->status, 404);
    await_empty_store();
}

E2E(ending, retain_counts_from_the_end_and_not_from_sleep) {
    SERVE(.template = NO_POOL ", checkpoint: {retain: 200ms}", .yaml = "reap_interval: 50ms");
    const struct session *session = create("{'env': {'WORD': 'swordfish'}}");
    run(session, "echo text >file");
    hibernate(session);
    client_run(600); /* three times `retain` */
    cr_assert_str_eq(run(session, "cat file"), "text\n");

    expire(session);
    await_empty_store();
    EXPECT_ERROR(get_file(session, "file"), 410, "ended", "expired");
    EXPECT_ERROR(act(session, "fork", ""), 410, "ended", "expired");
    const char *const *ask_record = ARGV("HGETALL", format("wb:1:session:%s", session->id));
    WAIT_UNTIL(!strstr(embedded_redis(ask_record), "swordfish"));
}

E2E(ending, ten_sessions_that_are_left_expire_in_their_sleep_and_leave_nothing) {
    SERVE(.template = NO_POOL ", limits: {lifetime: 8s}, idle: {suspend: 200ms},"
                              " checkpoint: {retain: 0}",
          .yaml = "reap_interval: 50ms");
    const struct session *sessions[10];
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        sessions[i] = create(i % 2 ? "{'idle': {'hibernate': 0.3}}" : "{}");
        run(sessions[i], format("echo %zu >file; sleep 600 &", i));
    }
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        await_end(sessions[i], "expired");
        await_event_of(sessions[i], i % 2 ? "session.hibernated" : "session.suspended", "");
        WAIT_UNTIL(!process_alive(sessions[i]->agent));
    }
    WAIT_UNTIL(!*sandboxes() && !*volumes());
    await_empty_store();
}
