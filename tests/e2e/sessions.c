/* Reading, finding, changing and ending sessions. */
#include "states.h"

static double lifespan_seconds(const json_t *session) {
    return seconds_at(session, "expires_at") - seconds_at(session, "created_at");
}

static void expect_listed(const char *query, const char *sessions) {
    EXPECT_JSON(get(format("/v1/sessions?%s", query)), format("{'sessions': [%s]}", sessions));
}

E2E(sessions, an_empty_request_inherits_the_template) {
    SERVE();
    const struct session *session = create("");
    EXPECT_JSON(session->json,
                "{'tenant': 'default', 'limits': {'cpu': 1, 'pids': 512,"
                " 'disk_bytes': 2147483648, 'lifetime_seconds': 604800,"
                " 'command_seconds': 600, 'output_bytes': 4194304},"
                " 'idle': {'suspend_seconds': 60, 'hibernate_seconds': 900},"
                " 'checkpoint_policy': {'when': 'call', 'keep': 10, 'exclude': [],"
                " 'retain_seconds': 86400}, 'checkpoint': null, 'forked_from': null}");
    cr_assert_float_eq(lifespan_seconds(session->json), 604800, 0.01);
    expect_working(session);
    EXPECT_JSON(get(session->path), unchanged(session->json));
    EXPECT_JSON(create("{'template': null, 'labels': null}")->json, "{'template': 'default'}");
}

E2E(sessions, quantities_are_numbers_or_have_units) {
    SERVE();
    const struct session *session =
        create("{'expires_in': '1h30m', 'limits': {'cpu': 0.5, 'disk': '512mi',"
               " 'output': 2048, 'command': 1.5, 'lifetime': '2d'}}");
    EXPECT_JSON(session->json, "{'limits': {'cpu': 0.5, 'disk_bytes': 536870912,"
                               " 'output_bytes': 2048, 'command_seconds': 1.5,"
                               " 'lifetime_seconds': 172800}}");
    cr_assert_float_eq(lifespan_seconds(session->json), 5400, 0.01);
}

E2E(sessions, a_memory_volume_counts_towards_the_reported_memory_cap) {
    SERVE(.native = "storage: memory");
    const struct session *session = create("{'limits': {'memory': '64MiB', 'disk': '32MiB'}}");
    EXPECT_JSON(session->json, "{'limits': {'memory_bytes': 100663296, 'disk_bytes': 33554432}}");
    cr_assert_str_eq(run(session, "stat -f -c %T ."), "tmpfs\n");
}

E2E(sessions, they_are_found_by_label_and_by_state) {
    SERVE();
    create("{'labels': {'n': '1', 'team': 'red', 'job': 'a=b c&d'}}");
    create("{'labels': {'n': '2', 'team': 'red'}}");
    destroy(create("{'labels': {'n': '3', 'team': 'red'}}"));
    create("{'labels': {'n': '4', 'team': 'redder'}}");

    expect_listed("label=team=red", "{'labels': {'n': '1'}}, {'labels': {'n': '2'}}");
    expect_listed("label=team=red&label=n=2", "{'labels': {'n': '2'}}");
    expect_listed("label=job%3Da%3Db%20c%26d", "{'labels': {'n': '1'}}");
    expect_listed("label=team=blue", "");
    expect_listed("label=team=red&state=ended", "{'labels': {'n': '3'}}");
    expect_listed("state=running", "{}, {}, {}");
    expect_listed("state=starting", "");
}

E2E(sessions, pages_give_each_once_oldest_first_while_others_are_deleted) {
    SERVE();
    const struct session *sessions[7];
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        sessions[i] = create("{}");

    size_t seen = 0;
    for (const char *query = ""; query;) {
        const json_t *page = get(format("/v1/sessions?limit=3%s", query));
        cr_assert_leq(count_at(page, "sessions"), 3);
        for (size_t i = 0; i < count_at(page, "sessions"); i++, seen++) {
            cr_assert_lt(seen, COUNT_OF(sessions));
            cr_assert_str_eq(text_at(page, format("sessions.%zu.id", i)), sessions[seen]->id);
            destroy(sessions[seen]);
        }
        const char *cursor = json_string_value(at(page, "next_cursor"));
        query = cursor ? format("&cursor=%s", cursor) : NULL;
    }
    cr_assert_eq(seen, COUNT_OF(sessions));
}

E2E(sessions, a_patch_replaces_the_labels_and_leaves_the_rest) {
    SERVE();
    const struct session *session = create("{'labels': {'old': 'x'}, 'expires_in': '30m'}");
    const json_t *patched = EXPECT(api("PATCH", session->path, "{'labels': {'new': 'y'}}"), 200,
                                   "{'labels': {'new': 'y'}}");
    cr_assert_eq(json_object_size(at(patched, "labels")), 1);
    cr_assert_str_eq(text_at(patched, "expires_at"), text_at(session->json, "expires_at"));
    expect_listed("label=old=x", "");
    expect_listed("label=new=y", "{}");
    EXPECT(api("PATCH", session->path, "{'expires_in': '1h'}"), 200, "{'labels': {'new': 'y'}}");
}

E2E(sessions, a_patch_puts_the_end_off_but_never_past_the_lifetime) {
    SERVE();
    const struct session *extended = create("{'expires_in': 5, 'limits': {'lifetime': '1h'}}");
    const json_t *patched =
        EXPECT(api("PATCH", extended->path, "{'expires_in': '10m'}"), 200, NULL);
    cr_assert_geq(lifespan_seconds(patched), 600);
    EXPECT_ERROR(api("PATCH", extended->path, "{'expires_in': '2h'}"), 400, "invalid", "lifetime");

    await_end(create("{'expires_in': 5.5}"), "expired");
    EXPECT_JSON(get(extended->path), unchanged(patched));
    expect_working(extended);
}

E2E(sessions, parallel_patches_and_deletes_end_it_once) {
    SERVE();
    const struct session *session = create("{}");
    struct call *calls[20];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = i % 2 ? BEGIN(.method = "DELETE", .path = session->path)
                         : BEGIN(.method = "PATCH", .path = session->path,
                                 .body = quoted("{'labels': {'a': 'b'}}"));
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        long status = call_wait(calls[i])->status;
        cr_assert(i % 2 ? status == 204 : status == 200 || status == 410, "got %ld", status);
    }
    await_end(session, "deleted");
    expect_listed("label=a=b", "");
    cr_assert_eq(metric("warmbox_sessions_ended_total", NULL), 1);
    cr_assert_eq(metric("warmbox_sessions", "state=running"), 0);
}

E2E(sessions, an_ended_one_is_readable_and_refuses_all_else_with_the_reason) {
    SERVE();
    const struct session *session = create("{}");
    destroy(session);
    const json_t *ended = EXPECT_JSON(get(session->path), "{'state': 'ended'}");
    cr_assert_geq(seconds_at(ended, "ended_at"), seconds_at(ended, "created_at"));

    EXPECT_ERROR(exec(session, "true", ""), 410, "ended", "deleted");
    EXPECT_ERROR(get_file(session, "file"), 410, "ended", "deleted");
    EXPECT_ERROR(api("PATCH", session->path, "{'expires_in': 60}"), 410, "ended", "deleted");
    destroy(session);
    EXPECT_JSON(get(session->path), dump(ended));
}

E2E(sessions, an_unknown_one_is_not_found_but_can_be_deleted) {
    SERVE(.template = NO_POOL);
    const char *path = "/v1/sessions/s-0123456789abcdef0123456789ab";
    EXPECT_ERROR(api("GET", path, NULL), 404, "not_found", "");
    EXPECT_ERROR(api("POST", format("%s/exec", path), "{'command': 'true'}"), 404, "not_found", "");
    EXPECT(api("DELETE", path, NULL), 204, NULL);
}

E2E(sessions, a_client_that_leaves_during_a_cold_start_gets_none) {
    SERVE(.template = NO_POOL ", ready: 'false', start_timeout: 5m");
    struct call *claim = BEGIN(.method = "POST", .path = "/v1/sessions", .body = "{}");
    WAIT_UNTIL(*sandboxes());
    call_cut(claim);
    WAIT_UNTIL(!*sandboxes());
    WAIT_UNTIL(matches(get("/v1/sessions"), "{'sessions': []}"));
}
