/* Whatever ends leaves nothing behind, and nothing healthy is reaped. */
#include "states.h"

#define BRISK "reap_interval: 100ms"

/* A session with files, and with processes that have left their command behind. */
static const struct session *create_busy(void) {
    const struct session *session = create("{'labels': {'job': 'busy'}}");
    run(session, "mkdir -p a/b && echo x >a/b/c && chmod 0 a; setsid sleep 600 & sleep 600 &");
    cr_assert_geq(count_lines(processes_of(session->sandbox)), 2);
    EXPECT_TEXT(traces_of(session->sandbox), "/sys/fs/cgroup/");
    EXPECT_TEXT(traces_of(session->sandbox), "/providers/native/");
    if (geteuid() == 0)
        EXPECT_TEXT(volumes(), "/sys/block/loop");
    return session;
}

static void await_no_sandbox(const struct session *session) {
    WAIT_UNTIL(!process_alive(session->agent));
    WAIT_UNTIL(!*traces_of(session->sandbox));
    WAIT_UNTIL(!*volumes());
    WAIT_UNTIL(metric("warmbox_sandboxes", NULL) == 0);
}

E2E(reaper, a_deleted_session_leaves_no_process_cgroup_volume_or_file) {
    SERVE(.template = NO_POOL);
    const struct session *session = create_busy();
    destroy(session);
    await_no_sandbox(session);
    EXPECT_JSON(await_end(session, "deleted"), "{'sandbox': null}");
}

E2E(reaper, an_expired_session_leaves_no_process_cgroup_volume_or_file) {
    SERVE(.template = NO_POOL);
    const struct session *session = create_busy();
    expire(session);
    await_no_sandbox(session);
    await_event("{'type': 'session.ended', 'reason': 'expired'}");
    cr_assert_eq(metric("warmbox_sessions_ended_total", "reason=expired"), 1);
}

E2E(reaper, sessions_that_nobody_comes_back_for_expire) {
    SERVE(.template = POOL_OF(3) ", limits: {lifetime: 4s}");
    const struct session *sessions[3];
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        sessions[i] = create("{}");
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        WAIT_UNTIL(!*traces_of(sessions[i]->sandbox));
        await_end(sessions[i], "expired");
    }
}

/* The keys that have the text in their name, or in a member if they are a collection. */
static const char *keys_mentioning(const char *text) {
    static const char script[] =
        "local read = {zset = {'ZRANGE', 0, -1}, set = {'SMEMBERS'}, hash = {'HGETALL'}} "
        "local found = {} "
        "for _, key in ipairs(redis.call('KEYS', '*')) do "
        "  local how = read[redis.call('TYPE', key).ok] "
        "  local members = how and redis.call(how[1], key, unpack(how, 2)) or {} "
        "  if (key .. table.concat(members)):find(ARGV[1], 1, true) then "
        "    table.insert(found, key) "
        "  end "
        "end "
        "return table.concat(found, ' ')";
    return embedded_redis(ARGV("EVAL", script, "0", text));
}

E2E(reaper, an_ended_session_leaves_no_key_after_keep_ended) {
    SERVE(.template = NO_POOL, .yaml = BRISK "\nkeep_ended: 1s");
    const struct session *session = create("{'labels': {'job': 'brief'}}");
    expect_working(session);
    EXPECT_TEXT(keys_mentioning(session->id), format("wb:1:session:%s", session->id));
    destroy(session);

    WAIT_UNTIL(CALL(.path = session->path)->status == 404);
    WAIT_UNTIL(text_equal(keys_mentioning(session->id), "\n"));
    WAIT_UNTIL(text_equal(keys_mentioning(session->sandbox), "\n"));
    for (const char *key = keys_mentioning("brief"); (key = strstr(key, "wb:1:")); key++)
        cr_assert(text_starts(key, "wb:1:labels:"), "%s", key); /* the ledger's */
    EXPECT_JSON(get("/v1/sessions?state=ended"), "{'sessions': []}");
}

E2E(reaper, a_session_whose_record_is_removed_is_reaped_as_orphaned) {
    SERVE(.template = NO_POOL, .yaml = BRISK);
    const struct session *session = create_busy();
    cr_assert_str_eq(embedded_redis(ARGV("DEL", format("wb:1:session:%s", session->id))), "1\n");
    await_no_sandbox(session);
    await_end(session, "orphaned");
}

E2E(reaper, a_sandbox_that_no_record_names_is_reaped_at_start) {
    SERVE(.template = NO_POOL, .yaml = BRISK);
    const struct session *healthy = create("{}");
    const struct session *orphan = create("{}");
    daemon_stop(warmbox, SIGKILL);
    cr_assert_str_eq(embedded_redis(ARGV("DEL", format("wb:1:session:%s", orphan->id))), "1\n");

    daemon_start(warmbox);
    WAIT_UNTIL(!*traces_of(orphan->sandbox));
    await_event(format("{'type': 'sandbox.reaped', 'sandbox': '%s', 'provider': 'native',"
                       " 'reason': 'orphan', 'session': null}",
                       orphan->sandbox));
    cr_assert_eq(metric("warmbox_orphans_reaped_total", "provider=native"), 1);
    expect_working(healthy);
}

E2E(reaper, an_emptied_redis_is_written_again_and_reaps_nothing) {
    SERVE(.template = NO_POOL, .yaml = BRISK);
    const struct session *session = create("{'labels': {'job': 'kept'}}");
    embedded_redis(ARGV("FLUSHALL"));

    WAIT_UNTIL(matches(CALL(.path = "/v1/sessions?label=job=kept")->json,
                       format("{'sessions': [{'id': '%s', 'state': 'running'}]}", session->id)));
    cr_assert_str_eq(embedded_redis(ARGV("EXISTS", format("wb:1:session:%s", session->id))), "1\n");
    client_run(500); /* several rounds of the reaper */
    expect_working(session);
    cr_assert_eq(metric("warmbox_orphans_reaped_total", NULL), 0);
}

E2E(reaper, purge_ends_all_of_its_deployment_and_nothing_of_another) {
    SERVE(.template = NO_POOL, .yaml = BRISK);
    const struct session *bystander = create("{}");
    struct daemon *other = warmbox;

    warmbox = daemon_new();
    SERVE(.yaml = BRISK);
    const struct session *session = create_busy();
    pid_t redis = embedded_redis_pid();
    const char *deployment = state_line("deployment");
    daemon_stop(warmbox, SIGKILL);
    EXPECT_EXIT(cli(ARGV("purge", "--config", warmbox->config_path)), 0);
    cr_assert_not(process_alive(session->agent));
    cr_assert_not(process_alive(redis));
    cr_assert_str_empty(traces_of(deployment));
    cr_assert_str_empty(sandboxes());
    WAIT_UNTIL(!*volumes());

    struct daemon *purged = warmbox;
    warmbox = other;
    cr_assert(daemon_free(purged, false));
    expect_working(bystander);
}
