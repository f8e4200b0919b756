/* Tenants are made and deleted, and see nothing of each other. */
#include "tenant_words.h"

#define SESSION_ROUTES "/v1/sessions/{id}"
#define TWO_TEMPLATES .template = NO_POOL, .templates = "large: {" NO_POOL "}"

E2E(tenants, a_put_replaces_all_settings) {
    SERVE(TWO_TEMPLATES);
    EXPECT(api("GET", "/v1/tenants/acme", NULL), 404, NULL);
    EXPECT_JSON(
        put_tenant(
            "acme",
            "{'templates': ['large'], 'max_sessions': 5, 'max_storage': '2Gi', 'max_rate': 9}"),
        "{'id': 'acme', 'source': 'api', 'templates': ['large'], 'max_sessions': 5, "
        "'max_storage_bytes': 2147483648, 'max_rate': 9, 'sessions': 0, 'storage_bytes': 0}");
    put_tenant("acme", "{'max_sessions': 0}");
    EXPECT_JSON(get("/v1/tenants"),
                "{'next_cursor': null, 'tenants': [{'id': 'acme', 'templates': null, "
                "'max_sessions': 0, 'max_rate': null}, {'id': 'default', 'source': 'built_in'}]}");
    await_event("{'type': 'tenant.updated', 'tenant': 'acme', 'session': null}");
}

E2E(tenants, a_bad_put_names_its_fault_and_makes_nothing) {
    SERVE(TWO_TEMPLATES);
    static const char *const faults[][2] = {
        { "{'max_session': 1}", "max_sessions" }, { "{'max_sessions': -1}", "max_sessions" },
        { "{'max_rate': 0}", "max_rate" },        { "{'max_storage': 'much'}", "max_storage" },
        { "{'templates': 'large'}", "array" },    { "{'templates': ['lage']}", "\"large\"" },
        { "{'templates': [1]}", "templates[0]" }, { "{'token_file': '/a'}", "token_file" },
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        EXPECT_ERROR(api("PUT", "/v1/tenants/acme", faults[i][0]), 400, "invalid", faults[i][1]);
    EXPECT_ERROR(api("PUT", "/v1/tenants/acme", "{'budget': {'usd': -5}}"), 400, "invalid",
                 "budget");
    const char *ids[] = { "a:b", "-a", "%ff", repeated("a", 64) };
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT_ERROR(api("PUT", format("/v1/tenants/%s", ids[i]), "{}"), 400, "invalid", "id");
    EXPECT_JSON(get("/v1/tenants"), "{'tenants': [{'id': 'default'}]}");
}

E2E(tenants, one_from_the_config_follows_the_config_and_not_the_api) {
    const char *token = repeated("0a", 20);
    SERVE(.template = NO_POOL,
          .yaml = format("tenants: {acme: {max_sessions: 3, token_file: '%s'}}",
                         host_file("acme-token", token)));
    EXPECT_JSON(get_as(token, "/v1/tenants/acme"), "{'source': 'config', 'max_sessions': 3}");
    EXPECT_ERROR(api("PUT", "/v1/tenants/acme", "{}"), 409, "conflict", "config");
    EXPECT_ERROR(api("DELETE", "/v1/tenants/acme", NULL), 409, "conflict", "config");
    EXPECT_ERROR(api("DELETE", "/v1/tenants/default", NULL), 409, "conflict", "cannot be deleted");
    const char *issued = text_at(issue_token("acme", "member"), "token");
    const struct session *session = create_for("acme");

    RELOAD(.template = NO_POOL);
    WAIT_UNTIL(api("GET", "/v1/tenants/acme", NULL)->status == 404);
    expect_invalid(token);
    expect_invalid(issued);
    expect_working(session);
    EXPECT(api("DELETE", "/v1/tenants/acme", NULL), 204, NULL);
    EXPECT(api("GET", session->path, NULL), 404, NULL);
}

static void expect_hidden(const char *stranger, const struct session *session) {
    const json_t *real = operations_under(SESSION_ROUTES, session->id);
    const json_t *unreal = operations_under(SESSION_ROUTES, "s-0000000000000000");
    cr_assert_geq(json_array_size(real), 24);
    for (size_t i = 0; i < json_array_size(real); i++) {
        const char *where = dump(json_array_get(real, i));
        const struct call *answer = operate_as(stranger, json_array_get(real, i));
        const struct call *for_none = operate_as(stranger, json_array_get(unreal, i));
        expect_error(where, answer, 404, "not_found", "no such session");
        cr_assert_eq(for_none->status, 404, "%s", where);
        cr_assert_str_eq(buffer_text(&answer->body), buffer_text(&for_none->body), "%s", where);
    }
    EXPECT(api_as(stranger, "GET", format("/v1/events?session=%s", session->id), NULL), 404, NULL);
}

E2E(tenants, every_route_answers_for_anothers_session_as_for_none_in_every_state) {
    SERVE();
    const char *owner = new_member("acme", "{}"), *stranger = new_member("other", "{}");
    const struct session *session = create_for("acme");
    run_saved(session, "echo private >file");
    expect_hidden(stranger, session);
    EXPECT_STATE(session, "running");
    hibernate(session);
    expect_hidden(stranger, session);
    EXPECT_STATE(session, "hibernated");
    expire(session);
    expect_hidden(stranger, session);
    EXPECT_JSON(get_as(owner, session->path), "{'state': 'ended', 'tenant': 'acme'}");
    cr_assert_str_eq(file_text(session, "file"), "private\n");
}

E2E(tenants, a_tenant_lists_only_its_own_sessions_pools_and_tenant) {
    SERVE(TWO_TEMPLATES);
    const char *token = new_member("acme", "{'templates': ['default']}");
    put_tenant("other", "{}");
    const struct session *own = create_for("acme"), *ended = create_for("other");
    create("{}");
    destroy(ended);
    const char *only_own = format("{'sessions': [{'id': '%s'}]}", own->id);
    EXPECT_JSON(get_as(token, "/v1/sessions"), only_own);
    EXPECT_JSON(get("/v1/sessions?tenant=acme"), only_own);
    EXPECT_JSON(get_as(token, "/v1/sessions?state=ended"), "{'sessions': []}");
    EXPECT_JSON(get_as(token, "/v1/pools"), "{'pools': [{'template': 'default'}]}");
    EXPECT_JSON(get_as(token, "/v1/tenants"), "{'tenants': [{'id': 'acme', 'sessions': 1}]}");
    static const char *const others[] = { "/v1/tenants/other", "/v1/tenants/none",
                                          "/v1/sessions?tenant=other", "/v1/events?tenant=other" };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_ERROR(api_as(token, "GET", others[i], NULL), 404, "not_found", "no such tenant");
    EXPECT_ERROR(api_as(token, "POST", "/v1/sessions", "{'tenant': 'other'}"), 403, "forbidden",
                 "admin");
}

static void expect_all_match(const json_t *array, const char *pattern) {
    cr_assert_gt(json_array_size(array), 0);
    for (size_t i = 0; i < json_array_size(array); i++)
        EXPECT_JSON(json_array_get(array, i), pattern);
}

E2E(tenants, pages_and_streams_of_events_hold_only_the_tenants_own) {
    SERVE();
    const char *token = new_member("acme", "{}");
    struct call *stream = BEGIN_AS(token, .path = "/v1/events", .headers = { ACCEPT_EVENTS });
    WAIT_UNTIL(json_array_size(stream->events) > 0);
    expect_working(create("{}"));
    destroy(create_for("acme"));
    WAIT_UNTIL(find(stream->events, "{'event': 'session.ended'}"));
    expect_all_match(stream->events, "{'data': {'tenant': 'acme'}}");

    const char *after = "0";
    for (size_t i = 0; i < json_array_size(stream->events); i++) {
        const json_t *page = get_as(token, format("/v1/events?limit=1&after=%s", after));
        after = text_at(json_array_get(stream->events, i), "id");
        EXPECT_JSON(page, format("{'events': [{'id': '%s'}]}", after));
    }
}

/* Only a follower of a session makes this call, once each time that it asks. */
static uint64_t reads_by_followers(void) {
    const char *label = "cmdstat_lindex:calls=";
    const char *line = strstr(embedded_redis(ARGV("INFO", "commandstats")), label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

E2E(tenants, one_tenants_events_do_not_make_anothers_streams_ask_redis) {
    enum { EVENTS = 8 };
    SERVE(.template = NO_POOL);
    const char *quiet = new_member("quiet", "{}");
    const char *path = format("/v1/events?session=%s", create_for("quiet")->id);
    struct call *idle = BEGIN_AS(quiet, .path = path, .headers = { ACCEPT_EVENTS });
    struct call *busy =
        BEGIN_AS(new_member("acme", "{}"), .path = "/v1/events", .headers = { ACCEPT_EVENTS });
    WAIT_UNTIL(json_array_size(idle->events) == 2 && json_array_size(busy->events) == 2);

    uint64_t began_ms = clock_steady_ms(), before = reads_by_followers();
    for (size_t i = 1; i <= EVENTS; i++) {
        put_tenant("acme", "{}");
        WAIT_UNTIL(json_array_size(busy->events) == 2 + i);
    }
    uint64_t reads = reads_by_followers() - before, took_ms = clock_steady_ms() - began_ms;
    cr_assert_leq(reads, 3 + took_ms / SECOND_MS, "it only polls, once a second");
}

static const char *create_with_key(const char *token) {
    struct call *call = BEGIN_AS(token, .method = "POST", .path = "/v1/sessions", .body = "{}",
                                 .headers = { "Idempotency-Key: same" });
    return text_at(EXPECT(call_wait(call), 201, NULL), "id");
}

E2E(tenants, idempotency_keys_and_forks_stay_within_a_tenant) {
    SERVE();
    const char *token = new_member("acme", "{}"), *id = create_with_key(token);
    cr_assert_str_eq(create_with_key(token), id);
    cr_assert_str_neq(create_with_key(new_member("other", "{}")), id);
    const char *fork = format("/v1/sessions/%s/fork", id);
    EXPECT(api_as(token, "POST", fork, "{}"), 201, "{'tenant': 'acme'}");
    EXPECT(api("POST", fork, "{}"), 201, "{'tenant': 'acme'}");
}

E2E(tenants, a_deletion_erases_all_that_it_owned_and_a_namesake_inherits_nothing) {
    SERVE();
    const char *token = new_member("acme", "{}"), *keyed = create_with_key(token);
    const struct session *bystander = create("{}");
    const struct session *sessions[] = { create_for("acme"), create_for("acme"),
                                         create("{'tenant': 'acme', 'labels': {'user': 'a'}}") };
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        run_saved(sessions[i], noise("file", "300K"));
    hibernate(sessions[1]);
    expire(sessions[2]);
    struct call *busy = begin_stream(sessions[0], "echo up; sleep 600", "");
    WAIT_UNTIL(*streamed(busy, "stdout"));

    EXPECT(api("DELETE", "/v1/tenants/acme", NULL), 204, NULL);
    call_wait(busy);
    expect_invalid(token);
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        EXPECT(api("GET", sessions[i]->path, NULL), 404, NULL);
        WAIT_UNTIL(!*traces_of(sessions[i]->sandbox));
    }
    await_empty_store();
    EXPECT_JSON(find(at(get("/v1/events?limit=1000"), "events"), "{'tenant': 'acme'}"),
                "{'type': 'tenant.deleted'}");
    cr_assert_eq(count_lines(embedded_redis(ARGV("KEYS", "*acme*"))),
                 count_lines(embedded_redis(ARGV("KEYS", "wb:1:ledger:*acme*"))) +
                     1); /* `evicted` */
    expect_working(bystander);

    const char *heir = new_member("acme", "{}");
    EXPECT_JSON(get_as(heir, "/v1/cost"), "{'rows': []}");
    expect_invalid(token);
    EXPECT_JSON(get_as(heir, "/v1/events"),
                "{'events': [{'type': 'tenant.updated'}, {'type': 'token.issued'}]}");
    EXPECT_JSON(get_as(heir, "/v1/sessions?state=ended"), "{'sessions': []}");
    cr_assert_str_neq(create_with_key(heir), keyed);
}

E2E(tenants, a_deletion_that_fails_midway_outlasts_a_restart_and_can_be_repeated) {
    SERVE(.template = NO_POOL);
    const char *token = new_member("acme", "{}");
    embedded_redis(ARGV("HSET", "wb:1:session:s-far", "state", "running", "node", "far"));
    embedded_redis(ARGV("ZADD", "wb:1:index:tenant:acme", "0", "s-far"));
    EXPECT_ERROR(api("DELETE", "/v1/tenants/acme", NULL), 409, "conflict", "node far");
    daemon_stop(warmbox, SIGTERM);
    daemon_start(warmbox);
    expect_invalid(token);
    EXPECT_ERROR(api("PUT", "/v1/tenants/acme", "{}"), 409, "conflict", "being deleted");
    EXPECT(api("POST", "/v1/sessions", "{'tenant': 'acme'}"), 400, NULL);

    embedded_redis(ARGV("HSET", "wb:1:session:s-far", "state", "ended"));
    EXPECT(api("DELETE", "/v1/tenants/acme", NULL), 204, NULL);
    put_tenant("acme", "{}");
}

E2E(tenants, two_thousand_outlast_a_restart_and_are_listed_in_order) {
    enum { COUNT = 2000, AT_ONCE = 20 };
    SERVE(.template = NO_POOL);
    for (int first = 0; first < COUNT; first += AT_ONCE) {
        struct call *calls[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            calls[i] = BEGIN(.method = "PUT", .path = format("/v1/tenants/t%04d", first + i),
                             .body = "{}");
        for (int i = 0; i < AT_ONCE; i++)
            EXPECT(call_wait(calls[i]), 200, NULL);
    }
    const char *token = text_at(issue_token("t1999", "member"), "token");
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT(api_as(token, "POST", "/v1/sessions", "{}"), 201, "{'tenant': 't1999'}");

    int seen = 0;
    for (const char *cursor = "default"; cursor;) {
        const json_t *page = get(format("/v1/tenants?limit=700&cursor=%s", cursor));
        for (size_t i = 0; i < count_at(page, "tenants"); i++)
            EXPECT_JSON(at(page, format("tenants.%zu", i)), format("{'id': 't%04d'}", seen++));
        cursor = json_string_value(at(page, "next_cursor"));
    }
    cr_assert_eq(seen, COUNT);
}
