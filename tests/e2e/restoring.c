/* A restore applies the template as it is now, and when it fails the files stay. */
#include "states.h"

static const struct session *create_hibernated(const char *json) {
    const struct session *session = create(json);
    run_saved(session, "echo text >file");
    hibernate(session);
    return session;
}

static void expect_still_hibernated(const struct session *session) {
    await_session(session, "{'state': 'hibernated', 'sandbox': null}");
    cr_assert_str_eq(file_text(session, "file"), "text\n");
}

#define READY_ONCE_ASLEEP POOL_OF(1) ", ready: 'grep -qsx sleep /proc/[0-9]*/comm'"

E2E(restoring, a_start_that_uses_the_volume_runs_again_on_the_restored_files) {
    SERVE(.template = READY_ONCE_ASLEEP
          ", start: 'cp file /run/seen; echo started >>starts; exec sleep 600'");
    const struct session *session = create_hibernated("{}");
    cr_assert_str_eq(run(session, "cat /run/seen; grep -lx sleep /proc/[0-9]*/comm | wc -l"),
                     "text\n1\n");
    cr_assert_str_eq(run(session, "cat starts"), "started\nstarted\n");
    crash(session);
    cr_assert_eq(count_lines(run(session, "cat starts")), 3);
}

E2E(restoring, a_start_that_fails_on_the_restored_files_is_reported_and_locks_nobody_out) {
    SERVE(.template = POOL_OF(1) ", ready: 'test -e /run/up && test ! -e file',"
                                 " start: 'touch made; test ! -e file || { echo bad file >&2; exit "
                                 "1; }; touch /run/up'");
    const struct session *session = create_hibernated("{}");
    cr_assert_str_eq(run(session, "cat file"), "text\n");
    EXPECT_TEXT(text_at(await_event_of(session, "restart.failed", ""), "error"), "bad file");
}

E2E(restoring, a_start_that_leaves_the_volume_alone_is_not_disturbed) {
    SERVE(.template = READY_ONCE_ASLEEP ", start: 'echo saw $(ls) >>/run/seen; exec sleep 600'");
    const struct session *session = create_hibernated("{}");
    cr_assert_str_eq(run(session, "cat /run/seen file; grep -hx sleep /proc/[0-9]*/comm"),
                     "saw\ntext\nsleep\n");
}

E2E(restoring, a_changed_template_applies_narrowed_by_what_the_session_asked_for) {
    SERVE(.template = POOL_OF(1) ", env: {V: '1', GONE: 'here'}, limits: {pids: 100}");
    const struct session *session =
        create_hibernated("{'env': {'MINE': 'kept'}, 'limits': {'cpu': 0.5, 'command': '5m'}, "
                          "'idle': {'suspend': 50},"
                          " 'checkpoint': {'keep': 8}}");
    change_template(POOL_OF(1) ", env: {V: '2'}, limits: {pids: 200, command: 1m, lifetime: 1h},"
                               " idle: {suspend: 40s}, checkpoint: {keep: 5}");

    cr_assert_str_eq(run(session, "echo $V $GONE $MINE; cat file"), "2 kept\ntext\n");
    const json_t *woken = EXPECT_JSON(
        get(session->path), format("{'template_digest': '%s', 'idle': {'suspend_seconds': 40},"
                                   " 'limits': {'cpu': 0.5, 'pids': 200, 'command_seconds': 60},"
                                   " 'checkpoint_policy': {'keep': 5}}",
                                   text_at(pool_of("default"), "template_digest")));
    cr_assert_leq(seconds_at(woken, "expires_at") - seconds_at(woken, "created_at"), 3600.01);
}

E2E(restoring, a_template_that_fails_or_is_too_small_refuses_and_loses_nothing) {
    SERVE();
    const struct session *session = create_hibernated("{}");
    run(session, "yes | head -c 12M >big");
    hibernate(session);

    change_template(NO_POOL ", start: 'echo no weights >&2; exit 1', ready: 'false'");
    EXPECT_ERROR(exec(session, "touch ran", ""), 503, "start_failed", "no weights");
    expect_still_hibernated(session);

    change_template(NO_POOL ", limits: {disk: 8MiB}");
    EXPECT_ERROR(exec(session, "touch ran", ""), 507, "disk_full", "");
    EXPECT_ERROR(act(session, "fork", ""), 507, "disk_full", "");
    expect_still_hibernated(session);
    WAIT_UNTIL(!*sandboxes());

    change_template(POOL_OF(1));
    cr_assert_str_eq(run(session, "echo *; wc -c <big"), "big file\n12582912\n");
}

E2E(restoring, a_session_whose_template_was_removed_waits_for_its_return) {
    SERVE(.template = NO_POOL, .templates = "extra: {" NO_POOL "}");
    const struct session *session = create_hibernated("{'template': 'extra'}");
    RELOAD(.template = NO_POOL);
    WAIT_UNTIL(count_at(get("/v1/pools"), "pools") == 1);
    EXPECT_ERROR(exec(session, "true", ""), 409, "conflict", "extra");
    EXPECT_ERROR(act(session, "fork", ""), 409, "conflict", "extra");
    expect_still_hibernated(session);

    daemon_stop(warmbox, SIGTERM);
    SERVE(.template = NO_POOL, .templates = "extra: {" NO_POOL "}");
    cr_assert_str_eq(run(session, "cat file"), "text\n");
}

E2E(restoring, a_wake_waits_for_room_and_is_refused_if_none_comes) {
    SERVE(.native = "max_sandboxes: 1", .yaml = "queue: {wait: 200ms}");
    const struct session *session = create_hibernated("{}");
    const struct session *holder = create("{'wait': 60}");
    EXPECT_ERROR(exec(session, "touch ran", ""), 503, "at_capacity", "");
    expect_still_hibernated(session);

    RELOAD(.native = "max_sandboxes: 1", .yaml = "queue: {wait: 5m}", .template = NO_POOL);
    WAIT_UNTIL(matches(pool_of("default"), "{'target': 0}"));
    struct call *waiting = begin_exec(session, "ls", "");
    await_session(session, "{'state': 'restoring', 'sandbox': null}");
    hibernate(holder);
    EXPECT(call_wait(waiting), 200, "{'stdout': 'file\\n'}");
}

E2E(restoring, a_checkpoint_moves_from_native_to_local_and_back) {
    const char *describe = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat file a/b";
    SERVE(.local = true);
    const struct session *session = create_hibernated("{}");
    run(session, "mkdir -m 750 a; echo native >a/b; ln -s a/b link");
    for (int move = 0; move < 2; move++) {
        const char *provider = move ? "native" : "local";
        const char *tree = run(session, describe);
        hibernate(session);
        RELOAD(.local = true, .template = format("providers: [%s], " POOL_OF(1), provider));
        WAIT_UNTIL(matches(get("/v1/pools"), format("{'pools': [{'provider': '%s'}]}", provider)));
        cr_assert_str_eq(run(session, describe), tree);
        EXPECT_JSON(get(session->path), format("{'provider': '%s'}", provider));
        run_saved(session, "echo more >>a/b");
    }
}

static void expect_lost_after(void (*spoil)(void)) {
    SERVE(.template = NO_POOL);
    const struct session *session = create_hibernated("{}");
    run_saved(session, noise("data", "100K"));
    hibernate(session);
    const struct session *bystander = create_hibernated("{}");
    spoil();

    const struct call *read = call_wait(BEGIN(.path = under(session, "files?path=data")));
    if (read->result == CURLE_OK) /* or else it was cut off */
        EXPECT_ERROR(read, 410, "checkpoint_lost", "");
    EXPECT_ERROR(act(session, "fork", ""), 410, "checkpoint_lost", "");
    EXPECT_ERROR(act(session, "resume", ""), 410, "ended", "checkpoint_lost");
    await_end(session, "checkpoint_lost");
    WAIT_UNTIL(!*sandboxes());
    cr_assert_str_eq(run(bystander, "cat file"), "text\n");
}

E2E(restoring, a_missing_object_is_a_typed_loss_and_never_an_older_workspace) {
    expect_lost_after(remove_largest_object);
}

E2E(restoring, a_rollback_to_a_checkpoint_that_is_spoilt_is_refused_and_loses_nothing) {
    SERVE();
    const struct session *session = create("{}");
    run(session, noise("data", "100K"));
    make_checkpoint(session, "spoilt");
    run(session, "rm data; echo text >file");
    remove_largest_object();
    const struct call *refused = act(session, "rollback", "{'checkpoint': 'spoilt'}");
    EXPECT_ERROR(refused, 410, "checkpoint_lost", "");
    cr_assert_str_eq(run(session, "cat file"), "text\n");
}

E2E(restoring, a_damaged_object_is_a_typed_loss_and_never_wrong_bytes) {
    expect_lost_after(damage_largest_object);
}

E2E(restoring, what_was_spoilt_while_it_ran_is_saved_anew_before_a_hibernation) {
    SERVE();
    const struct session *session = create("{}");
    run_saved(session, noise("data", "100K"));
    const char *sum = run(session, "cksum data");
    for (int round = 0; round < 2; round++) {
        (round ? damage_largest_object : remove_largest_object)();
        hibernate(session);
        cr_assert_str_eq(run(session, "cksum data"), sum);
    }
}

/* Redis hangs up on a client whose reply passes its output limit, so every large read fails. */
E2E(restoring, a_read_that_fails_can_be_retried_and_then_gives_all_the_data) {
    SERVE(.yaml = "redis: {fsync: everysec, timeout: 1m}");
    const struct session *session = create_hibernated("{}");
    run_saved(session, noise("data", "50M"));
    const char *sum = run(session, "cksum data");
    hibernate(session);

    embedded_redis(ARGV("CONFIG", "SET", "client-output-buffer-limit", "normal 64kb 0 0"));
    EXPECT_ERROR(exec(session, "ls", ""), 503, "unavailable", "");
    embedded_redis(ARGV("CONFIG", "SET", "client-output-buffer-limit", "normal 0 0 0"));
    await_state(session, "hibernated");
    WAIT_UNTIL(act(session, "resume", "")->status == 200);
    cr_assert_str_eq(run(session, "cksum data"), sum);
}
