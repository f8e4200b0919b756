/* What a tenant may use, and how much of it. */
#include "tenant_words.h"

#define EXPECT_NO_SEAT(call) EXPECT_ERROR(call, 429, "quota_exceeded", "max_sessions")

E2E(quotas, a_tenant_uses_only_its_templates_also_to_fork_wake_or_fetch) {
    SERVE(.templates = "large: {" NO_POOL "}");
    const char *token = new_member("acme", "{'templates': ['default']}");
    EXPECT_ERROR(api_as(token, "POST", "/v1/sessions", "{'template': 'large'}"), 403, "forbidden",
                 "large");
    const struct session *session = create_for("acme");
    put_tenant("acme", "{'templates': []}");
    EXPECT(api_as(token, "POST", "/v1/sessions", "{}"), 403, NULL);
    EXPECT(api_as(token, "POST", under(session, "fork"), "{}"), 403, NULL);
    expect_working(session);
    hibernate(session);
    EXPECT(api_as(token, "POST", under(session, "resume"), "{}"), 403, NULL);
    EXPECT_ERROR(api_as(token, "POST", under(session, "fetch"), "{'url': 'https://api.test'}"), 403,
                 "forbidden", "may not use the template");
    EXPECT_STATE(session, "hibernated");
}

E2E(quotas, parallel_creates_get_exactly_max_sessions) {
    SERVE(.template = POOL_OF(2));
    const char *token = new_member("acme", "{'max_sessions': 3}");
    struct call *calls[12];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = BEGIN_AS(token, .method = "POST", .path = "/v1/sessions", .body = "{}");
    size_t created = 0;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (call_wait(calls[i])->status == 201)
            created++;
        else
            EXPECT_NO_SEAT(calls[i]);
    }
    cr_assert_eq(created, 3);
    expect_working(create("{}"));

    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT_JSON(get("/v1/tenants/acme"), "{'sessions': 3}");
    EXPECT_NO_SEAT(api_as(token, "POST", "/v1/sessions", "{}"));
}

E2E(quotas, a_hibernated_session_gives_up_its_seat_and_needs_one_to_wake) {
    SERVE();
    put_tenant("acme", "{'max_sessions': 1}");
    const struct session *first = create_for("acme");
    make_checkpoint(first, "empty");
    run_saved(first, "echo kept >file");
    suspend(first);
    EXPECT_NO_SEAT(api("POST", "/v1/sessions", "{'tenant': 'acme'}"));
    EXPECT_NO_SEAT(act(first, "fork", "{}"));
    hibernate(first);
    const struct session *second = create_for("acme");
    EXPECT_NO_SEAT(act(first, "resume", ""));
    EXPECT_NO_SEAT(exec(first, "true", ""));
    EXPECT_NO_SEAT(act(first, "rollback", "{'checkpoint': 'empty'}"));
    cr_assert_str_eq(file_text(first, "file"), "kept\n");

    destroy(second);
    cr_assert_str_eq(run(first, "cat file"), "kept\n");
    put_tenant("acme", "{'max_sessions': 0}");
    crash(first);
    expect_working(first);
}

static double storage_of(const char *tenant) {
    return number_at(get(format("/v1/tenants/%s", tenant)), "storage_bytes");
}

E2E(quotas, past_max_storage_saves_fail_for_that_tenant_alone_until_it_makes_room) {
    SERVE();
    put_tenant("acme", "{'max_storage': '3Mi'}");
    const struct session *session = create("{'tenant': 'acme', 'checkpoint': {'keep': 1}}");
    run_saved(session, noise("first", "2M"));
    cr_assert_gt(storage_of("acme"), 2 * MIB);
    run_unsaved(session, noise("second", "2M"));
    EXPECT_TEXT(text_at(get(session->path), "save_error"), "max_storage");
    EXPECT_ERROR(act(session, "checkpoints", ""), 507, "store_full", "max_storage");
    cr_assert_leq(storage_of("acme"), 3 * MIB);
    run_saved(create("{}"), noise("file", "4M"));

    run_saved(session, "rm first second");
    WAIT_UNTIL(storage_of("acme") < 512 * KIB);
    run_saved(session, noise("third", "2M"));
    destroy(session);
    WAIT_UNTIL(storage_of("acme") == 0);
}

E2E(quotas, max_rate_is_shared_by_a_tenants_tokens_and_touches_no_one_else) {
    SERVE(.template = NO_POOL);
    const char *tokens[] = { new_member("acme", "{'max_rate': 1}"),
                             text_at(issue_token("acme", "viewer"), "token") };
    const char *stranger = new_member("other", "{}");
    uint64_t began_ms = clock_steady_ms(), granted = 0;
    const struct call *refused = NULL;
    for (size_t i = 0; i < 20 || !refused; i++) {
        const struct call *call = api_as(tokens[i % 2], "GET", "/v1/pools", NULL);
        granted += call->status == 200;
        refused = call->status == 200 ? refused : call;
        expect_valid(stranger);
    }
    cr_assert_leq(granted, 1 + (clock_steady_ms() - began_ms) / SECOND_MS);
    EXPECT_ERROR(refused, 429, "quota_exceeded", "max_rate");
    cr_assert_not_null(call_header(refused, "Retry-After"));
    WAIT_UNTIL(api_as(tokens[0], "GET", "/v1/pools", NULL)->status == 200);
}
