/* SIGHUP takes a good file whole, and a bad one not at all. */
#include "harness.h"

static const char *digest(void) {
    return text_at(pool_of("default"), "template_digest");
}

E2E(reload, a_changed_template_never_hands_out_an_old_member) {
    SERVE(.template = POOL_OF(3) ", env: {V: '1'}, start: 'echo $V >/tmp/v',"
                                 " ready: 'test -s /tmp/v'");
    const struct session *earlier = create("{}");
    await_full_pools();
    const char *old_digest = digest();
    const char *old_members = sandboxes();

    RELOAD(.template = POOL_OF(3) ", env: {V: '2'}, start: 'echo $V >/tmp/v',"
                                  " ready: 'test -s /tmp/v'");
    WAIT_UNTIL(!text_equal(digest(), old_digest));
    struct call *claims[3];
    for (size_t i = 0; i < COUNT_OF(claims); i++)
        claims[i] = BEGIN(.method = "POST", .path = "/v1/sessions", .body = "{}");
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        const struct session *session = session_from(call_wait(claims[i]));
        cr_assert_str_eq(run(session, "echo $V; cat /tmp/v"), "2\n2\n");
        cr_assert_str_eq(text_at(session->json, "template_digest"), digest());
        cr_assert_null(strstr(old_members, session->sandbox));
    }

    cr_assert_str_eq(run(earlier, "cat /tmp/v"), "1\n");
    await_full_pools();
    WAIT_UNTIL(count_lines(sandboxes()) == 1 + 3 + 3);
}

E2E(reload, a_new_pool_size_keeps_the_members) {
    SERVE();
    const char *member = sandboxes();
    RELOAD(.template = POOL_OF(3));
    WAIT_UNTIL(matches(pool_of("default"), "{'ready': 3}"));
    EXPECT_TEXT(sandboxes(), member);

    RELOAD(.template = NO_POOL);
    WAIT_UNTIL(!*sandboxes());
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 3);
}

E2E(reload, templates_come_and_go_and_their_sessions_stay) {
    SERVE(.template = NO_POOL);
    RELOAD(.template = NO_POOL, .templates = "extra: {" POOL_OF(1) "}");
    WAIT_UNTIL(find(at(get("/v1/pools"), "pools"), "{'template': 'extra', 'ready': 1}"));
    const struct session *session = create("{'template': 'extra'}");

    RELOAD(.template = NO_POOL);
    WAIT_UNTIL(matches(get("/v1/pools"), "{'pools': [{'template': 'default'}]}"));
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'template': 'extra'}"), 400, "invalid", "extra");
    WAIT_UNTIL(text_equal(sandboxes(), format("%s\n", session->sandbox)));
    expect_working(session);
    destroy(session);
    WAIT_UNTIL(!*sandboxes());
}

static void expect_unchanged(const char *old_digest, const char *member) {
    cr_assert_str_eq(digest(), old_digest);
    const struct session *session = create("{}");
    EXPECT_TEXT(member, session->sandbox);
    cr_assert_str_eq(run(session, "echo $V"), "1\n");
}

E2E(reload, a_bad_file_changes_nothing_and_is_logged) {
    SERVE(.template = POOL_OF(1) ", env: {V: '1'}");
    const char *old_digest = digest();
    const char *member = sandboxes();

    RELOAD(.template = POOL_OF(1) ", env: {V: '2'}", .yaml = "reap_intervall: 1s");
    WAIT_UNTIL(strstr(daemon_log(), "reap_intervall"));
    expect_unchanged(old_digest, member);
}

E2E(reload, a_setting_that_needs_a_restart_changes_nothing_and_is_logged) {
    SERVE(.template = POOL_OF(1) ", env: {V: '1'}");
    const char *old_digest = digest();
    const char *member = sandboxes();

    RELOAD(.template = POOL_OF(1) ", env: {V: '2'}", .metrics_listen = "127.0.0.1:0");
    WAIT_UNTIL(strstr(daemon_log(), "metrics_listen"));
    expect_unchanged(old_digest, member);
}

E2E(reload, a_lower_lifetime_binds_a_claim_that_was_already_waiting) {
    START(.template = NO_POOL ", ready: 'false', limits: {lifetime: 1h}");
    struct call *claim = BEGIN(.method = "POST", .path = "/v1/sessions");
    WAIT_UNTIL(metric("warmbox_sessions", "state=starting") == 1);
    RELOAD(.template = NO_POOL ", limits: {lifetime: 20m}");
    const json_t *session = EXPECT(call_wait(claim), 201, "{'limits': {'lifetime_seconds': 1200}}");
    cr_assert_leq(strcmp(text_at(session, "expires_at"),
                         unit_format_time(clock_unix_ms() + 20 * MINUTE_MS).text),
                  0);
}
