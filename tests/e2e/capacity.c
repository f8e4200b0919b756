/* At max_sandboxes, claims wait in a bounded queue and are then refused. */
#include "harness.h"

static struct call *begin_claim(const char *json) {
    return BEGIN(.method = "POST", .path = "/v1/sessions", .body = quoted(json));
}

static void await_waiting(int count) {
    WAIT_UNTIL(metric("warmbox_claims_waiting", NULL) == count);
}

E2E(capacity, a_claim_is_refused_once_its_wait_is_over) {
    SERVE(.native = "max_sandboxes: 1", .yaml = "queue: {wait: 300ms}");
    const struct session *holder = create("{}");

    EXPECT_ERROR(api("POST", "/v1/sessions", "{'wait': 0}"), 503, "at_capacity", "");
    uint64_t began_ms = clock_steady_ms();
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "at_capacity", "");
    cr_assert_geq(clock_steady_ms() - began_ms, 290);

    EXPECT_JSON(get("/v1/sessions"), format("{'sessions': [{'id': '%s'}]}", holder->id));
    cr_assert_eq(count_lines(sandboxes()), 1);
    expect_working(holder);
}

E2E(capacity, waiting_claims_are_served_in_order_and_a_full_queue_refuses) {
    SERVE(.native = "max_sandboxes: 1", .yaml = "queue: {size: 2, wait: 5m}");
    const struct session *holder = create("{}");
    struct call *first = begin_claim("{}");
    await_waiting(1);
    struct call *second = begin_claim("{}");
    await_waiting(2);
    EXPECT_ERROR(api("POST", "/v1/sessions", "{}"), 503, "at_capacity", "");

    destroy(holder);
    holder = session_from(call_wait(first));
    expect_working(holder);
    cr_assert_not(second->done);
    destroy(holder);
    expect_working(session_from(call_wait(second)));
    await_waiting(0);
}

E2E(capacity, a_client_that_leaves_the_queue_gets_no_session) {
    SERVE(.native = "max_sandboxes: 1", .yaml = "queue: {wait: 5m}");
    const struct session *holder = create("{}");
    struct call *claim = begin_claim("{}");
    await_waiting(1);
    call_cut(claim);
    await_waiting(0);

    destroy(holder);
    await_full_pools();
    EXPECT_JSON(get("/v1/sessions"), "{'sessions': []}");
}

E2E(capacity, a_burst_never_passes_it) {
    SERVE(.native = "max_sandboxes: 3", .template = POOL_OF(2));
    struct call *claims[12];
    for (size_t i = 0; i < COUNT_OF(claims); i++)
        claims[i] = begin_claim("{'wait': 2}");
    int served = 0;
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        if (call_wait(claims[i])->status == 201)
            served++;
        else
            EXPECT_ERROR(claims[i], 503, "at_capacity", "");
    }
    cr_assert_eq(served, 3);
    cr_assert_eq(metric("warmbox_sandbox_starts_total", NULL), 3);
}

E2E(capacity, an_idle_member_of_another_template_makes_room_for_a_claim) {
    SERVE(.native = "max_sandboxes: 2", .template = POOL_OF(2), .templates = "rare: {" NO_POOL "}");
    const struct session *session = create("{'template': 'rare'}");
    expect_working(session);
    EXPECT_JSON(pool_of("default"), "{'ready': 1, 'starting': 0}");
    cr_assert_eq(count_lines(sandboxes()), 2);

    destroy(session);
    await_full_pools();
}

E2E(capacity, deleting_a_session_that_is_starting_frees_its_place) {
    SERVE(.native = "max_sandboxes: 1", .template = NO_POOL,
          .templates = "stuck: {" NO_POOL ", ready: 'false', start_timeout: 5m}");
    struct call *claim = begin_claim("{'template': 'stuck'}");
    WAIT_UNTIL(count_at(get("/v1/sessions?state=starting"), "sessions") == 1 && *sandboxes());
    const char *path = format("/v1/sessions/%s", text_at(get("/v1/sessions"), "sessions.0.id"));
    EXPECT_ERROR(api("POST", format("%s/exec", path), "{'command': 'true'}"), 409, "conflict", "");

    EXPECT(api("DELETE", path, NULL), 204, NULL);
    EXPECT(api("DELETE", path, NULL), 204, NULL);
    EXPECT_ERROR(call_wait(claim), 410, "ended", "deleted");
    expect_working(create("{}"));
}

E2E(capacity, a_session_runs_a_bounded_number_of_commands) {
    SERVE();
    const struct session *session = create("{}");
    const char *last = NULL;
    for (int i = 0; i < 256; i++)
        last = background(session, "exec sleep 600", "");
    EXPECT_ERROR(exec(session, "true", ""), 429, "throttled", "256");

    EXPECT(api("POST", format("%s/signal", last), "{'signal': 'KILL'}"), 200, NULL);
    await_exit(last);
    expect_working(session);
}
