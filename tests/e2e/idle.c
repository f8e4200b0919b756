/* What counts as activity, and what a session does without any. */
#include "states.h"

static void expect_never_slept(const struct session *session) {
    cr_assert_eq(count_events(session, "session.suspended"), 0, "%s", dump(events_of(session)));
}

/* The last, since a session may also have slept before its first call. */
static double time_of_last(const struct session *session, const char *type) {
    const json_t *last = await_event_of(session, type, ""), *events = events_of(session);
    for (size_t i = 0; i < json_array_size(events); i++)
        if (text_equal(text_at(json_array_get(events, i), "type"), type))
            last = json_array_get(events, i);
    return seconds_at(last, "at");
}

E2E(idle, a_silent_command_holds_sleep_off_and_then_come_suspension_and_hibernation) {
    SERVE(.template = NO_POOL ", idle: {suspend: 500ms, hibernate: 1s}");
    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'idle': {'suspend_seconds': 0.5, 'hibernate_seconds': 1}}");
    const json_t *result = EXPECT(exec(session, "sleep 1.2; echo kept >file; date +%s.%N", ""), 200,
                                  "{'exit_code': 0}");
    double ended = strtod(text_at(result, "stdout"), NULL),
           generation = number_at(result, "generation");

    await_session(session,
                  format("{'state': 'hibernated', 'sandbox': null, 'generation': %g}", generation));
    cr_assert_geq(time_of_last(session, "session.suspended"), ended + 0.49);
    WAIT_UNTIL(count_events(session, "session.hibernated") == (size_t)generation);
    cr_assert_geq(time_of_last(session, "session.hibernated"), ended + 0.99);
    WAIT_UNTIL(!*traces_of(session->sandbox));
    EXPECT(exec(session, "cat file", ""), 200,
           format("{'stdout': 'kept\\n', 'generation': %g}", generation + 1));
}

/* A command whose session was hibernated under it would be `lost`. */
E2E(idle, a_long_command_finishes_in_every_mode_and_so_does_a_slow_upload) {
    const char *script = "sleep 3.6";
    const char *timeout = "'timeout': 120";
    SERVE(.template = NO_POOL ", idle: {suspend: 3s, hibernate: 3s}");
    const struct session *target = create("{}");
    AUTO_FD int upload = raw_send(raw_head("PUT", under(target, "files?path=slow"), 1, ""));
    struct call *buffered = begin_exec(create("{}"), script, timeout);
    struct call *terminal = begin_exec(create("{}"), script, "'pty': true");
    struct call *stream = begin_stream(create("{}"), script, timeout);
    struct call *waiter =
        BEGIN(.path = format("%s?wait=true", background(create("{}"), script, timeout)));
    struct call *watcher =
        BEGIN(.path = background(create("{}"), script, timeout), .headers = { ACCEPT_EVENTS });

    EXPECT(call_wait(buffered), 200, "{'exit_code': 0}");
    EXPECT(call_wait(terminal), 200, "{'exit_code': 0}");
    EXPECT_JSON(stream_exit(stream), "{'exit_code': 0}");
    EXPECT(call_wait(waiter), 200, "{'exit_code': 0}");
    EXPECT_JSON(stream_exit(watcher), "{'exit_code': 0}");
    EXPECT_JSON(get(target->path), "{'state': 'running', 'generation': 1}");
    cr_assert_eq(fd_write_all(upload, "x", 1), 0);
    WAIT_UNTIL(get_file(target, "slow")->status == 200);
}

static void read_status(const struct session *session, const char *job) {
    EXPECT(api("PATCH", session->path, "{'labels': {'seen': 'yes'}}"), 200, NULL);
    get("/v1/sessions");
    get(under(session, "execs"));
    get(job);
    get(under(session, "checkpoints"));
    events_of(session);
    metric("warmbox_sessions", NULL);
}

static bool is_after_reading_status(const struct session *session, const char *job,
                                    const char *state) {
    read_status(session, job);
    make_checkpoint(session, NULL);
    return text_equal(text_at(get(session->path), "state"), state);
}

E2E(idle, status_checkpoints_and_a_job_that_only_waits_neither_renew_nor_wake) {
    SERVE();
    const struct session *dozing = create("{'idle': {'suspend': 0.3}}");
    const char *job = background(dozing, "touch file; echo up; exec sleep 600", "");
    WAIT_UNTIL(resume(dozing), *text_at(get(job), "stdout")); /* it may doze off before it prints */
    WAIT_UNTIL(is_after_reading_status(dozing, job, "suspended"));
    size_t wakes = count_events(dozing, "session.running");
    destroy(fork_of(dozing, "{}"));
    cr_assert(is_after_reading_status(dozing, job, "suspended"));
    EXPECT_JSON(get(job), "{'status': 'running', 'stdout': 'up\\n'}");
    cr_assert_eq(count_events(dozing, "session.running"), wakes);

    const struct session *sleeping = create("{'idle': {'suspend': 0.2, 'hibernate': 0.4}}");
    job = background(sleeping, "touch file; exec sleep 600", "");
    WAIT_UNTIL(is_after_reading_status(sleeping, job, "hibernated"));
    cr_assert(is_after_reading_status(sleeping, job, "hibernated"));
    EXPECT_JSON(get(job), "{'status': 'lost'}");
    EXPECT_JSON(get(under(sleeping, "execs")), "{'execs': []}");
}

E2E(idle, each_call_that_needs_the_sandbox_wakes_it) {
    SERVE();
    const struct session *session = create("{}");
    const char *job = background(session, "trap '' USR1; echo up; exec cat", "'pty': true");
    await_output(job, "up");
    const char *calls[][3] = {
        { "POST", under(session, "exec"), "{'command': 'true'}" },
        { "POST", format("%s/stdin", job), "{'data': 'x'}" },
        { "POST", format("%s/signal", job), "{'signal': 'USR1'}" },
        { "POST", format("%s/resize", job), "{'cols': 9, 'rows': 9}" },
        { "PUT", under(session, "files?path=file"), "text" },
        { "GET", under(session, "files?path=file"), NULL },
        { "GET", under(session, "dir"), NULL },
        { "GET", under(session, "archive"), NULL },
        { "DELETE", under(session, "files?path=file"), NULL },
        { "POST", under(session, "resume"), NULL },
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        suspend(session);
        cr_assert_lt(api(calls[i][0], calls[i][1], calls[i][2])->status, 300, "%s", calls[i][1]);
        expect_json(calls[i][1], get(session->path), "{'state': 'running', 'generation': 1}");
    }
    suspend(session);
    BEGIN(.path = format("%s?wait=true", job));
    await_state(session, "running");
}

E2E(idle, busy_background_work_is_activity_also_under_a_low_cpu_cap) {
    static const char *const cores[] = { "0.3", "0.04" };
    SERVE(.template = POOL_OF(2) ", idle: {suspend: 2s}");
    const struct session *sessions[COUNT_OF(cores)];
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        sessions[i] = create(format("{'limits': {'cpu': %s}}", cores[i]));
        run(sessions[i], "until [ -e go ]; do :; done &");
    }
    client_run(3400); /* past the idle time and a late sample */
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        expect_never_slept(sessions[i]);
        open_gate(sessions[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sessions); i++)
        await_state(sessions[i], "suspended");
}

E2E(idle, never_turns_off_either_step) {
    SERVE(.template = NO_POOL ", idle: {suspend: never, hibernate: never}");
    const struct session *awake = create("{}");
    EXPECT_JSON(awake->json, "{'idle': {'suspend_seconds': null, 'hibernate_seconds': null}}");
    const struct session *dozing = create("{'idle': {'suspend': 0.1, 'hibernate': 'never'}}");
    await_state(create("{'idle': {'suspend': 'never', 'hibernate': 0.3}}"), "hibernated");
    await_state(dozing, "suspended");
    expect_never_slept(awake);
}

E2E(idle, the_deadline_and_the_policies_outlast_calls_that_give_no_options) {
    SERVE();
    const struct session *session = create("{'expires_in': 1800, 'idle': {'suspend': 0.2},"
                                           " 'checkpoint': {'keep': 2, 'exclude': ['*.log']}}");
    json_t *settings = json_of("{}");
    static const char *const fields[] = { "created_at", "expires_at", "limits", "idle",
                                          "checkpoint_policy" };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set(settings, fields[i], json_object_get(session->json, fields[i]));
    EXPECT_JSON(settings, "{'idle': {'suspend_seconds': 0.2, 'hibernate_seconds': 900},"
                          " 'checkpoint_policy': {'when': 'call', 'keep': 2, 'exclude': ['*.log'],"
                          "                       'retain_seconds': 86400}}");

    run(session, "touch file");
    EXPECT_JSON(suspend(session), dump(settings));
    EXPECT_JSON(resume(session), dump(settings));
    EXPECT_JSON(hibernate(session), dump(settings));
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    EXPECT_JSON(resume(session), dump(settings));
    EXPECT_JSON(await_state(session, "suspended"), dump(settings));
}

E2E(idle, ten_cycles_of_asked_and_idle_sleep_keep_every_line) {
    SERVE(.template = POOL_OF(1) ", idle: {suspend: 100ms, hibernate: 200ms},"
                                 " checkpoint: {when: idle}");
    const struct session *session = create("{}");
    for (unsigned cycle = 1; cycle <= 10; cycle++) {
        run(session, format("echo %u >>lines", cycle));
        if (cycle % 2)
            EXPECT(act(session, cycle % 4 == 1 ? "suspend" : "hibernate", ""), 200, NULL);
        else if (cycle % 4)
            await_state(session, "hibernated");
        else
            WAIT_UNTIL(!matches(get(session->path), "{'state': 'running'}"));
        resume(session);
        cr_assert_str_eq(run(session, "cat lines"), numbered_lines(cycle));
    }
}
