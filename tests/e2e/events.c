/* What happened can be read afterwards, and followed as it happens. */
#include "states.h"

static const json_t *last_of(const json_t *array) {
    return json_array_get(array, json_array_size(array) - 1);
}

static struct call *follow(const char *query, const char *header) {
    return BEGIN(.path = format("/v1/events%s", query), .headers = { ACCEPT_EVENTS, header });
}

static const json_t *await_streamed(const struct call *stream, const char *type,
                                    const struct session *session) {
    const char *pattern = format("{'event': '%s', 'data': {'session': '%s'}}", type, session->id);
    WAIT_UNTIL(find(stream->events, pattern));
    return find(stream->events, pattern);
}

E2E(events, they_tell_the_story_of_a_session_in_order) {
    SERVE();
    const struct session *session = create("{}");
    create("{}");
    const char *exec_id = text_at(exec(session, "exit 3", "")->json, "id");
    await_event("{'type': 'exec.finished'}");
    const json_t *patched = api("PATCH", session->path, "{'expires_in': 60}")->json;
    destroy(session);

    EXPECT_JSON(
        get(format("/v1/events?session=%s", session->id)),
        format("{'events': ["
               " {'type': 'session.created', 'template': 'default', 'tenant': 'default'},"
               " {'type': 'session.running', 'provider': 'native', 'warm': true},"
               " {'type': 'exec.started', 'command': 'exit 3', 'token': 'admin'},"
               " {'type': 'exec.finished', 'exec': '%s', 'status': 'exited',"
               "  'exit_code': 3},"
               " {'type': 'session.updated', 'expires_at': '%s', 'changed': ['expires_in']},"
               " {'type': 'session.ended', 'reason': 'deleted'}]}",
               exec_id, text_at(patched, "expires_at")));
}

E2E(events, they_tell_of_sleep_crashes_checkpoints_and_rollbacks) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT(put_file(session, "file", "text"), 200, NULL);
    const char *id = make_checkpoint(session, "named");
    suspend(session);
    resume(session);
    hibernate(session);
    resume(session);
    crash(session);
    roll_back(session, "named");

    const char *story[] = {
        "'type': 'session.running', 'generation': 1",
        format("'type': 'checkpoint.created', 'checkpoint': '%s', 'name': 'named'", id),
        format("'type': 'session.suspended', 'generation': 1, 'checkpoint': '%s'", id),
        "'type': 'session.running', 'generation': 1",
        format("'type': 'session.hibernated', 'generation': 1, 'checkpoint': '%s'", id),
        format("'type': 'session.restoring', 'checkpoint': '%s'", id),
        "'type': 'session.running', 'generation': 2, 'provider': 'native'",
        "'type': 'session.crashed', 'generation': 2",
        "'type': 'session.running', 'generation': 3",
        format("'type': 'session.rolled_back', 'checkpoint': '%s'", id),
        "'type': 'session.running', 'generation': 4",
    };
    const json_t *events = events_of(session);
    size_t next = 0;
    for (size_t i = 0; i < COUNT_OF(story); i++)
        while (!matches(json_array_get(events, next++), format("{%s}", story[i])))
            cr_assert_lt(next, json_array_size(events), "no %s in its place in %s", story[i],
                         dump(events));
    cr_assert_eq(count_events(session, "checkpoint.created"), 1);
}

E2E(events, they_are_paged_with_after_and_limit) {
    SERVE();
    destroy(create("{}"));
    destroy(create("{}"));
    const json_t *all = get("/v1/events");
    cr_assert_eq(count_at(all, "events"), 6);

    const json_t *page = get(format("/v1/events?after=%s&limit=2", text_at(all, "events.1.id")));
    EXPECT_JSON(
        page, format("{'events': [%s, %s]}", dump(at(all, "events.2")), dump(at(all, "events.3"))));
    EXPECT_JSON(get(format("/v1/events?after=%s", text_at(all, "events.5.id"))), "{'events': []}");
    EXPECT_JSON(get("/v1/events?after=now"), "{'events': []}");
    EXPECT_ERROR(CALL(.path = "/v1/events?after=yesterday"), 400, "invalid", "after");
}

E2E(events, a_stream_gives_the_past_and_then_follows) {
    SERVE();
    const struct session *earlier = create("{}");
    struct call *stream = follow("", NULL);
    struct call *narrow = follow(format("?session=%s", earlier->id), NULL);
    const json_t *event = await_streamed(stream, "session.created", earlier);
    cr_assert_str_eq(text_at(event, "id"), text_at(event, "data.id"));

    await_streamed(stream, "session.running", create("{}"));
    destroy(earlier);
    await_streamed(narrow, "session.ended", earlier);
    cr_assert_eq(json_array_size(narrow->events), 3);
}

E2E(events, a_stream_resumes_after_a_restart_with_no_gap_or_repeat) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    struct call *first = follow("", NULL);
    await_streamed(first, "session.running", session);
    call_cut(first);
    destroy(session);
    daemon_stop(warmbox, SIGTERM);
    daemon_start(warmbox);

    struct call *second =
        follow("", format("Last-Event-ID: %s", text_at(last_of(first->events), "id")));
    await_streamed(second, "session.ended", session);
    EXPECT_JSON(second->events, "[{'event': 'session.ended'}]");
}

static bool sees_a_new_patch(const struct call *stream, const struct session *session) {
    EXPECT(api("PATCH", session->path, "{'expires_in': 600}"), 200, NULL);
    return json_array_size(stream->events) > 0;
}

E2E(events, a_stream_from_now_skips_the_past) {
    SERVE();
    const struct session *session = create("{}");
    struct call *stream = follow("?after=now", NULL);
    WAIT_UNTIL(sees_a_new_patch(stream, session));
    EXPECT_JSON(json_array_get(stream->events, 0), "{'event': 'session.updated'}");
}
