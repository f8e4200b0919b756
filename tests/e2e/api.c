#include <sys/socket.h>

#include "harness.h"

static void release_call(void *call) {
    call_free(call);
}

struct call *begin_call(const struct endpoint *endpoint, const struct request *request) {
    return keep(call_start(endpoint, request), release_call);
}

struct call *make_call(const struct endpoint *endpoint, const struct request *request) {
    return keep(call_make(endpoint, request), release_call);
}

const char *quoted(const char *json) {
    char *text = keep(xstrdup(json), free);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

struct call *api(const char *method, const char *path, const char *json) {
    return CALL(.method = method, .path = path, .body = json ? quoted(json) : NULL);
}

const json_t *get(const char *path) {
    return expect_reply(path, CALL(.path = path), 200, NULL);
}

const json_t *await_event(const char *pattern) {
    const json_t *event = NULL;
    for (uint64_t deadline_ms = wait_deadline();
         !(event = find(at(get("/v1/events?limit=1000"), "events"), pattern));)
        wait_step(deadline_ms, __FILE__, __LINE__, pattern);
    return event;
}

int raw_send(const char *text) {
    int fd = net_connect(warmbox->port);
    cr_assert_eq(fd_write_all(fd, text, strlen(text)), 0);
    return fd;
}

const char *last_words(int fd) {
    AUTO_FD int connection = fd;
    struct buffer *reply = kept_buffer();
    for (ssize_t size; (size = recv(connection, buffer_reserve(reply, 4096), 4096, 0)) > 0;)
        buffer_commit(reply, (size_t)size);
    buffer_commit(reply, 0);
    return buffer_text(reply);
}

const char *raw_head(const char *method, const char *path, size_t length, const char *headers) {
    return format("%s %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                  "Content-Length: %zu\r\n%s\r\n",
                  method, path, warmbox->api.token, length, headers);
}

const struct session *session_from(const struct call *created) {
    struct session *session = keep(NEW(struct session), free);
    session->json = EXPECT(created, 201, "{'state': 'running'}");
    session->id = text_at(session->json, "id");
    session->path = format("/v1/sessions/%s", session->id);
    session->sandbox = text_at(session->json, "sandbox.id");
    session->agent =
        (pid_t)json_integer_value(json_object_get(at(session->json, "sandbox"), "pid"));
    return session;
}

const struct session *create(const char *json) {
    return session_from(api("POST", "/v1/sessions", json));
}

const char *under(const struct session *session, const char *rest) {
    return format("%s/%s", session->path, rest);
}

void destroy(const struct session *session) {
    EXPECT(api("DELETE", session->path, NULL), 204, NULL);
}

const json_t *await_end(const struct session *session, const char *reason) {
    WAIT_UNTIL(matches(CALL(.path = session->path)->json, "{'state': 'ended'}"));
    return EXPECT_JSON(get(session->path), format("{'end_reason': '%s'}", reason));
}

void open_gate(const struct session *session) {
    EXPECT(put_file(session, "go", ""), 200, NULL);
}

const char *exec_body(const char *script, const char *fields) {
    json_t *body = json_of(format("{%s}", fields));
    json_object_set_new(body, "command", json_string(script));
    return dump(body);
}

struct call *begin_exec(const struct session *session, const char *script, const char *fields) {
    return BEGIN(.method = "POST", .path = under(session, "exec"),
                 .body = exec_body(script, fields));
}

struct call *begin_stream(const struct session *session, const char *script, const char *fields) {
    return BEGIN(.method = "POST", .path = under(session, "exec"),
                 .body = exec_body(script, fields), .headers = { ACCEPT_EVENTS });
}

struct call *exec(const struct session *session, const char *script, const char *fields) {
    return call_wait(begin_exec(session, script, fields));
}

const char *run(const struct session *session, const char *script) {
    const struct call *call = exec(session, script, "");
    return text_at(expect_reply(script, call, 200, "{'status': 'exited', 'exit_code': 0}"),
                   "stdout");
}

const char *background(const struct session *session, const char *script, const char *fields) {
    const struct call *call =
        exec(session, script, format("'background': true%s%s", *fields ? ", " : "", fields));
    return format("%s/execs/%s", session->path,
                  text_at(expect_reply(script, call, 200, "{'status': 'running'}"), "id"));
}

const json_t *await_exit(const char *exec_path) {
    return get(format("%s?wait=true", exec_path));
}

void await_output(const char *exec_path, const char *part) {
    WAIT_UNTIL(strstr(text_at(get(exec_path), "stdout"), part));
}

const char *await_first_exec(const struct session *session) {
    const char *execs = under(session, "execs");
    WAIT_UNTIL(count_at(get(execs), "execs") > 0);
    return format("%s/%s", execs, text_at(get(execs), "execs.0.id"));
}

const char *streamed(const struct call *call, const char *stream) {
    struct buffer *all = kept_buffer();
    size_t index = 0;
    const json_t *event = NULL;
    json_array_foreach(call->events, index, event)
        if (text_equal(text_at(event, "event"), stream))
            buffer_puts(all, text_at(event, "data.data"));
    return buffer_text(all);
}

const json_t *stream_exit(struct call *call) {
    EXPECT(call_wait(call), 200, NULL);
    const json_t *last = json_array_get(call->events, json_array_size(call->events) - 1);
    return at(EXPECT_JSON(last, "{'event': 'exit'}"), "data");
}

bool hit(const json_t *exec, const char *cap) {
    return find(at(exec, "caps_hit"), format("'%s'", cap)) != NULL;
}

void expect_working(const struct session *session) {
    cr_assert_str_eq(run(session, "echo ok"), "ok\n");
}

struct call *put_file(const struct session *session, const char *path, const char *text) {
    return CALL(.method = "PUT", .path = format("%s/files?path=%s", session->path, path),
                .body = text);
}

struct call *get_file(const struct session *session, const char *path) {
    return CALL(.path = format("%s/files?path=%s", session->path, path));
}
