#include "states.h"

#include <time.h>

struct call *begin_act(const struct session *session, const char *action, const char *json) {
    return BEGIN(.method = "POST", .path = under(session, action), .body = quoted(json));
}

struct call *act(const struct session *session, const char *action, const char *json) {
    return call_wait(begin_act(session, action, json));
}

const json_t *suspend(const struct session *session) {
    return EXPECT(act(session, "suspend", ""), 200, "{'state': 'suspended'}");
}

const json_t *hibernate(const struct session *session) {
    return EXPECT(act(session, "hibernate", ""), 200, "{'state': 'hibernated', 'sandbox': null}");
}

const json_t *resume(const struct session *session) {
    return EXPECT(act(session, "resume", ""), 200, "{'state': 'running'}");
}

const json_t *roll_back(const struct session *session, const char *checkpoint) {
    return EXPECT(act(session, "rollback", format("{'checkpoint': '%s'}", checkpoint)), 200,
                  "{'state': 'running'}");
}

const char *make_checkpoint(const struct session *session, const char *name) {
    const char *fields = name ? format("{'name': '%s'}", name) : "{'name': null}";
    return text_at(EXPECT(act(session, "checkpoints", fields), 201, fields), "id");
}

const struct session *fork_of(const struct session *session, const char *json) {
    const struct session *copy = session_from(act(session, "fork", json));
    cr_assert_str_neq(copy->id, session->id);
    EXPECT_JSON(copy->json, format("{'forked_from': '%s', 'generation': 1}", session->id));
    return copy;
}

const json_t *await_session(const struct session *session, const char *pattern) {
    const json_t *seen = NULL;
    for (uint64_t deadline_ms = wait_deadline(); !matches(seen = get(session->path), pattern);)
        wait_step(deadline_ms, __FILE__, __LINE__, format("%s in %s", pattern, dump(seen)));
    return seen;
}

const json_t *await_state(const struct session *session, const char *state) {
    return await_session(session, format("{'state': '%s'}", state));
}

void kill_agent(const struct session *session) {
    signal_process((pid_t)number_at(get(session->path), "sandbox.pid"), SIGKILL);
}

const json_t *crash(const struct session *session) {
    double generation = number_at(get(session->path), "generation");
    kill_agent(session);
    return await_session(session, format("{'state': 'running', 'generation': %g}", generation + 1));
}

const json_t *expire(const struct session *session) {
    const struct call *call = api("PATCH", session->path, "{'expires_in': 0.1}");
    if (call->status != 410) /* the end can come before the change is recorded */
        EXPECT(call, 200, NULL);
    return await_end(session, "expired");
}

void change_template(const char *keys) {
    const char *old =
        format("{'template_digest': '%s'}", text_at(pool_of("default"), "template_digest"));
    RELOAD(.template = keys);
    WAIT_UNTIL(!matches(pool_of("default"), old));
}

void run_saved(const struct session *session, const char *script) {
    expect_reply(script, exec(session, script, ""), 200, "{'exit_code': 0, 'saved': true}");
}

void run_unsaved(const struct session *session, const char *script) {
    expect_reply(script, exec(session, script, ""), 200, "{'exit_code': 0, 'saved': false}");
}

const char *file_text(const struct session *session, const char *path) {
    const struct call *call = get_file(session, path);
    expect_reply(path, call, 200, NULL);
    return buffer_text(&call->body);
}

const char *noise(const char *file, const char *size) {
    return format("head -c %s /dev/urandom >%s", size, file);
}

const json_t *events_of(const struct session *session) {
    return at(get(format("/v1/events?limit=1000&session=%s", session->id)), "events");
}

size_t count_events(const struct session *session, const char *type) {
    const json_t *events = events_of(session);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += text_equal(text_at(json_array_get(events, i), "type"), type);
    return count;
}

const json_t *await_event_of(const struct session *session, const char *type, const char *fields) {
    return await_event(format("{'session': '%s', 'type': '%s'%s%s}", session->id, type,
                              *fields ? ", " : "", fields));
}

double seconds_at(const json_t *value, const char *path) {
    struct tm time = { 0 };
    const char *fraction = strptime(text_at(value, path), "%Y-%m-%dT%H:%M:%S", &time);
    cr_assert_not_null(fraction, "%s is not a time: %s", path, dump(value));
    return (double)timegm(&time) + strtod(fraction, NULL);
}

bool stays_the_same(const char *script) {
    const char *before = on_host(script);
    cr_assert_str_not_empty(before, "%s printed nothing", script);
    client_run(200);
    return text_equal(on_host(script), before);
}

/* A process that is told to freeze runs once more to get there, hence the wait. */
void expect_frozen(const struct session *session) {
    const char *cpu_times = format("for status in $(echo '%s' | grep -v '^/proc/%d/'); do"
                                   "    cat \"${status%%/*}/schedstat\"; "
                                   "done",
                                   processes_of(session->sandbox), session->agent);
    WAIT_UNTIL(stays_the_same(cpu_times));
    EXPECT_STATE(session, "suspended");
}
