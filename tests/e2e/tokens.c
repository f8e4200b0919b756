/* What each role may do, and a token's life. */
#include "tenant_words.h"

static const char *token_path(const json_t *token) {
    return format("/v1/tenants/%s/tokens/%s", text_at(token, "tenant"), text_at(token, "id"));
}

E2E(tokens, a_token_is_shown_once_and_kept_nowhere_in_the_clear) {
    SERVE();
    put_tenant("acme", "{}");
    const json_t *issued = EXPECT(api("POST", "/v1/tenants/acme/tokens", "{'name': 'backend'}"),
                                  201, "{'tenant': 'acme', 'role': 'member', 'name': 'backend'}");
    const char *token = text_at(issued, "token"), *id = text_at(issued, "id");
    cr_assert(strlen(token) == 64 && strspn(token, "0123456789abcdef") == 64);
    EXPECT(api_as(token, "POST", under(create_for("acme"), "exec"), "{'command': 'true'}"), 200,
           NULL);
    await_event(
        format("{'type': 'token.issued', 'tenant': 'acme', 'token': '%s', 'role': 'member'}", id));
    await_event(format("{'type': 'exec.started', 'token': '%s'}", id));

    const json_t *list =
        EXPECT_JSON(get("/v1/tenants/acme/tokens"), format("{'tokens': [{'id': '%s'}]}", id));
    const char *hash = sha256_of(token, strlen(token));
    cr_assert(!strstr(dump(list), token) && !strstr(dump(list), hash));
    cr_assert_null(strstr(daemon_log(), token));
    const char *search = "grep -rlaF %s %s/redis || true";
    cr_assert_str_not_empty(on_host(format(search, hash, warmbox->state_dir)));
    cr_assert_str_empty(on_host(format(search, token, warmbox->state_dir)));
}

E2E(tokens, a_bad_request_or_a_repeated_key_issues_nothing) {
    SERVE(.template = NO_POOL);
    const char *path = "/v1/tenants/default/tokens";
    EXPECT_ERROR(api("POST", path, "{'role': 'admin'}"), 400, "invalid", "viewer, member");
    EXPECT_ERROR(api("POST", path, format("{'name': '%s'}", repeated("n", 129))), 413, "too_large",
                 "name");
    EXPECT_ERROR(api("POST", "/v1/tokens", "{'role': 'member'}"), 400, "invalid", "tenant");
    static const char *const methods[] = { "POST", "GET", "DELETE" };
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        EXPECT_ERROR(api(methods[i], "/v1/tenants/none/tokens", NULL), 404, "not_found",
                     "no such tenant");

    struct request keyed = {
        .method = "POST", .path = path, .body = "{}", .headers = { "Idempotency-Key: once" }
    };
    const char *id = text_at(EXPECT(make_call(&warmbox->api, &keyed), 201, NULL), "id");
    EXPECT_ERROR(make_call(&warmbox->api, &keyed), 409, "conflict", id);
    cr_assert_eq(count_at(get(path), "tokens"), 1);
}

static bool is_get(const json_t *operation) {
    return text_equal(text_at(operation, "method"), "GET");
}

E2E(tokens, a_viewer_reads_and_changes_nothing) {
    SERVE();
    put_tenant("acme", "{}");
    const struct session *session = create_for("acme");
    run(session, "echo text >file");
    const char *viewers[] = { text_at(issue_token("acme", "viewer"), "token"),
                              text_at(issue_token("", "viewer"), "token") };
    const json_t *operations = operations_under("/v1/sessions", session->id), *operation;
    for (size_t i = 0, at; i < COUNT_OF(viewers); i++) {
        json_array_foreach(operations, at, operation) {
            const struct call *call = operate_as(viewers[i], operation);
            if (!is_get(operation) || strstr(text_at(operation, "path"), "/ports/"))
                expect_error(dump(operation), call, 403, "forbidden", "only read");
            else if (!strstr(text_at(operation, "path"), "/execs/"))
                expect_reply(dump(operation), call, 200, NULL);
        }
    }
    EXPECT(api_as(viewers[0], "GET", "/metrics", NULL), 403, NULL);
    EXPECT(api_as(viewers[1], "GET", "/metrics", NULL), 200, NULL);
    cr_assert_eq(count_at(get_as(viewers[1], "/v1/tenants"), "tenants"), 2);
}

E2E(tokens, a_viewer_wakes_no_session) {
    SERVE();
    const char *viewer = text_at(issue_token("default", "viewer"), "token");
    const struct session *session = create("{}");
    const char *command = text_at(exec(session, "sleep 600", "'background': true")->json, "id");
    run(session, "echo text >file");
    suspend(session);
    struct call *watcher = BEGIN_AS(viewer, .path = under(session, format("execs/%s", command)),
                                    .headers = { ACCEPT_EVENTS });
    const json_t *operations = operations_under("/v1/sessions", session->id), *operation;
    size_t at;
    json_array_foreach(operations, at, operation)
        operate_as(viewer, operation);
    const struct call *read = api_as(viewer, "GET", under(session, "files?path=file"), NULL);
    cr_assert_str_eq(buffer_text(&read->body), "text\n");
    EXPECT_STATE(session, "suspended");
    call_cut(watcher);

    const struct session *unsaved = create("{'checkpoint': {'when': 'never'}}");
    suspend(unsaved);
    EXPECT_ERROR(api_as(viewer, "GET", under(unsaved, "dir"), NULL), 409, "conflict", "not saved");
    EXPECT_STATE(unsaved, "suspended");
}

E2E(tokens, only_the_admin_manages_tenants_and_tokens_and_sees_a_pid) {
    SERVE();
    const char *tokens[] = { new_member("acme", "{}"),
                             text_at(issue_token("", "viewer"), "token") };
    const struct session *session = create_for("acme");
    const json_t *operations = operations_under("/v1/t", "acme"), *operation;
    cr_assert_geq(json_array_size(operations), 11);
    for (size_t i = 0, at; i < COUNT_OF(tokens); i++) {
        json_array_foreach(operations, at, operation) {
            bool is_open = is_get(operation) && !strstr(text_at(operation, "path"), "tokens");
            expect_reply(dump(operation), operate_as(tokens[i], operation), is_open ? 200 : 403,
                         NULL);
        }
        EXPECT_JSON(get_as(tokens[i], session->path), "{'sandbox': {'pid': null}}");
        EXPECT_JSON(get_as(tokens[i], "/v1/sessions"),
                    "{'sessions': [{'sandbox': {'pid': null}}]}");
    }
    EXPECT(api_as(tokens[0], "POST", "/v1/sessions", "{}"), 201, "{'sandbox': {'pid': null}}");
}

E2E(tokens, a_revocation_holds_at_once_ends_streams_and_outlasts_a_restart) {
    SERVE(.template = NO_POOL);
    const char *kept = new_member("acme", "{}");
    const json_t *revoked = issue_token("acme", "viewer"), *overseer = issue_token("", "viewer");
    const char *token = text_at(revoked, "token");
    struct call *stream = BEGIN_AS(token, .path = "/v1/events", .headers = { ACCEPT_EVENTS });
    WAIT_UNTIL(json_array_size(stream->events) > 0);

    EXPECT(api("DELETE", token_path(revoked), NULL), 204, NULL);
    expect_invalid(token);
    cr_assert_null(find(call_wait(stream)->events, "{'event': 'token.revoked'}"));
    await_event(format("{'type': 'token.revoked', 'token': '%s', 'role': 'viewer'}",
                       text_at(revoked, "id")));
    EXPECT(api("DELETE", token_path(revoked), NULL), 204, NULL);
    api("DELETE", format("/v1/tenants/acme/tokens/%s", repeated("t", 100)), NULL);

    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    expect_invalid(token);
    expect_valid(kept);
    EXPECT(api("DELETE", "/v1/tenants/acme/tokens", NULL), 204, NULL);
    expect_invalid(kept);
    expect_valid(text_at(overseer, "token"));
    EXPECT(api("DELETE", format("/v1/tokens/%s", text_at(overseer, "id")), NULL), 204, NULL);
    expect_invalid(text_at(overseer, "token"));
}

E2E(tokens, a_body_that_arrives_after_the_revocation_is_refused) {
    SERVE(.template = NO_POOL);
    const json_t *issued = issue_token("default", "member");
    int client = raw_send(format("POST /v1/sessions HTTP/1.1\r\nHost: test\r\n"
                                 "Authorization: Bearer %s\r\nContent-Length: 2\r\n"
                                 "Expect: 100-continue\r\nConnection: close\r\n\r\n",
                                 text_at(issued, "token")));
    char interim[64] = "";
    cr_assert_gt(read(client, interim, sizeof interim - 1), 0);
    EXPECT_TEXT(interim, " 100 ");

    EXPECT(api("DELETE", token_path(issued), NULL), 204, NULL);
    cr_assert_eq(write(client, "{}", 2), 2);
    EXPECT_TEXT(last_words(client), "HTTP/1.1 401 ");
    EXPECT_JSON(get("/v1/sessions"), "{'sessions': []}");
}

E2E(tokens, a_flaw_in_a_body_with_secrets_is_placed_and_not_quoted) {
    SERVE(.template = NO_POOL);
    const struct call *call = api("POST", "/v1/sessions", "{'secrets': {'git': 'dummy\\q'}}");
    EXPECT_ERROR(call, 400, "invalid", "column 28: invalid escape");
    cr_assert_null(strstr(buffer_text(&call->body), "dummy"));
}

E2E(tokens, while_redis_is_down_tokens_work_and_none_changes) {
    struct redis *redis = serve_on_own_redis();
    const char *stranger = new_member("other", "{}");
    put_tenant("acme", "{}");
    const json_t *issued = issue_token("acme", "member");
    const char *token = text_at(issued, "token"), *exec_path = under(create_for("acme"), "exec");
    redis_stop(redis);
    await_readiness(503);
    EXPECT(api_as(token, "POST", exec_path, "{'command': 'true'}"), 200, "{'exit_code': 0}");
    cr_assert_eq(api_as(stranger, "POST", exec_path, "{'command': 'true'}")->status, 404);
    EXPECT_ERROR(api("DELETE", token_path(issued), NULL), 503, "unavailable", "Redis");
    EXPECT_ERROR(api("POST", "/v1/tenants/acme/tokens", "{}"), 503, "unavailable", "Redis");
    EXPECT_ERROR(api("DELETE", "/v1/tenants/acme", NULL), 503, "unavailable", "Redis");

    redis_start(redis, "");
    await_readiness(200);
    cr_assert_eq(count_at(get("/v1/tenants/acme/tokens"), "tokens"), 1);
    expect_valid(token);
}

E2E(tokens, after_redis_is_emptied_a_tenant_is_made_again_and_finds_its_sessions) {
    struct redis *redis = serve_on_own_redis();
    const char *token = new_member("acme", "{}");
    const struct session *session = create_for("acme");
    ask(redis, ARGV("FLUSHALL"));
    WAIT_UNTIL(api_as(token, "GET", "/v1/pools", NULL)->status == 401);
    WAIT_UNTIL(strstr(daemon_log(), "made at run time are gone"));
    EXPECT_JSON(get_as(new_member("acme", "{}"), session->path), "{'state': 'running'}");
    expect_invalid(token);
}
