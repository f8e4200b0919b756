/* Clients that leave, and requests that a crash cuts short. */
#include "states.h"

#define KEYED "Idempotency-Key: key"

static struct call *begin_keyed(const struct session *session, const char *rest, const char *body) {
    return BEGIN(.method = "POST", .path = under(session, rest), .body = body,
                 .headers = { KEYED });
}

E2E(leaving, a_foreground_command_keeps_its_session_awake_without_its_client) {
    SERVE();
    const struct session *session = create("{'idle': {'suspend': 0.4, 'hibernate': 0.6}}");
    struct call *call = begin_exec(session, "sleep 2; echo done >file", "");
    await_first_exec(session);
    call_cut(call);
    await_state(session, "hibernated");
    cr_assert_str_eq(file_text(session, "file"), "done\n");
}

E2E(leaving, a_keyed_result_that_nobody_heard_outlives_its_sandbox) {
    SERVE();
    const struct session *session = create("{}");
    const char *body = exec_body(GATE "echo heard", "");
    struct call *call = begin_keyed(session, "exec", body);
    await_first_exec(session);
    call_cut(call);
    open_gate(session);
    WAIT_UNTIL(*embedded_redis((const char *[]){ "llen", format("wb:1:results:%s", session->id),
                                                 NULL }) == '1');
    hibernate(session);
    EXPECT(call_wait(begin_keyed(session, "exec", body)), 200,
           "{'stdout': 'heard\\n', 'exit_code': 0, 'saved': true, 'truncated': false}");
}

E2E(leaving, a_command_whose_client_gave_up_on_a_restore_is_not_run) {
    SERVE(.template = NO_POOL, .native = "max_sandboxes: 1");
    const struct session *session = create("{}");
    hibernate(session);
    const struct session *rival = create("{}");
    struct call *call = begin_exec(session, "touch ran", "");
    await_state(session, "restoring");
    call_cut(call);
    EXPECT_STATE(session, "restoring");
    destroy(rival);
    await_state(session, "running");
    cr_assert_str_eq(run(session, "ls"), "");
}

/* With its agent stopped, the request cannot end before the sandbox dies. */
static void expect_refusal_when_it_dies(const char *action) {
    SERVE();
    const struct session *session = create("{'checkpoint': {'when': 'idle'}}");
    run_unsaved(session, "echo text >file");
    signal_process(session->agent, SIGSTOP);
    struct call *call = begin_act(session, action, "{}");
    client_run(500);
    kill_agent(session);
    EXPECT_ERROR(call_wait(call), 503, "unavailable", "sandbox");
}

E2E(leaving, a_fork_is_refused_if_the_sandbox_dies_before_it_is_saved) {
    expect_refusal_when_it_dies("fork");
    cr_assert_eq(count_at(get("/v1/sessions"), "sessions"), 1);
}

E2E(leaving, a_hibernation_is_refused_if_the_sandbox_dies_before_it_is_saved) {
    expect_refusal_when_it_dies("hibernate");
}

/* Puts Redis in the state in which a daemon dies just after the write of a rollback. */
E2E(leaving, a_rollback_that_redis_has_taken_is_finished_by_the_next_daemon) {
    SERVE();
    const struct session *session = create("{}");
    run_saved(session, "echo good >file");
    const char *good = make_checkpoint(session, "good");
    run_saved(session, "echo bad >file");
    daemon_stop(warmbox, SIGKILL);
    const char *key = format("wb:1:session:%s", session->id);
    json_t *head = json_of(embedded_redis(
        (const char *[]){ "hget", format("wb:1:checkpoints:%s", session->id), good, NULL }));
    const char *version = embedded_redis((const char *[]){ "hincrby", key, "version", "0", NULL });
    json_object_set_new(head, "serial", json_integer(strtol(version, NULL, 10)));
    json_object_set_new(head, "is_rollback", json_true());
    embedded_redis((const char *[]){ "hset", key, "head", dump(head), NULL });
    daemon_start(warmbox);
    EXPECT(exec(session, "cat file", ""), 200, "{'stdout': 'good\\n', 'generation': 2}");
    EXPECT_JSON(crash(session), "{'generation': 3}");
}
