/* The agent does not share the workload's fate, and every death has a recorded reason. */
#include "states.h"

E2E(supervisor, running_out_of_memory_is_counted_once_and_harms_no_other_session) {
    SERVE();
    const struct session *neighbour = create("{}");
    const struct session *session = create("{'limits': {'memory': '128MiB', 'disk': '16MiB'}}");
    const json_t *result =
        EXPECT(api("POST", under(session, "exec"),
                   "{'argv': ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=512M', 'count=1']}"),
               200, "{'status': 'oom'}");
    cr_assert(hit(result, "memory"));
    await_event("{'type': 'exec.finished', 'status': 'oom'}");

    cr_assert_not(hit(EXPECT(exec(session, "true", ""), 200, "{'exit_code': 0}"), "memory"));
    cr_assert_eq(metric("warmbox_cap_hits_total", "cap=memory"), 1);
    expect_working(neighbour);
}

E2E(supervisor, a_kill_that_is_not_the_memory_cap_is_not_called_oom) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT(exec(session, "kill -KILL $$", ""), 200,
           "{'status': 'killed', 'signal': 9, 'exit_code': null}");
    EXPECT(exec(session, "exit 137", ""), 200, "{'status': 'exited', 'exit_code': 137}");
    cr_assert_eq(metric("warmbox_cap_hits_total", "cap=memory"), 0);
}

E2E(supervisor, a_workload_that_holds_every_process_slot_can_be_read_and_killed) {
    SERVE();
    const struct session *session = create("{'limits': {'pids': 4}}");
    const char *hog =
        background(session, "sleep 600 & sleep 600 & sleep 600 & echo full; wait", "");
    await_output(hog, "full");
    EXPECT(api("POST", format("%s/signal", hog), "{'signal': 'KILL'}"), 200, NULL);
    EXPECT_JSON(await_exit(hog), "{'status': 'killed', 'signal': 9}");
    expect_working(session);
}

E2E(supervisor, reading_and_deleting_need_no_free_disk) {
    SERVE();
    const struct session *session = create("{'limits': {'disk': '8MiB'}}");
    EXPECT(put_file(session, "notes", "kept"), 200, NULL);
    EXPECT(exec(session, "head -c 16M /dev/zero >big", ""), 200, "{'exit_code': 1}");

    EXPECT_ERROR(put_file(session, "notes", repeated("x", MIB)), 507, "disk_full", "");
    cr_assert_str_eq(buffer_text(&get_file(session, "notes")->body), "kept");
    EXPECT_JSON(get(under(session, "dir")), "{'entries': [{'name': 'big'}, {'name': 'notes'}]}");
    cr_assert_str_eq(run(session, "seq 100000"), numbered_lines(100000));

    EXPECT(api("DELETE", under(session, "files?path=big"), NULL), 204, NULL);
    EXPECT(put_file(session, "notes", repeated("x", MIB)), 200, NULL);
}

E2E(supervisor, a_killed_agent_is_recorded_and_harms_no_other_session) {
    SERVE();
    const struct session *neighbour = create("{}");
    const struct session *session = create("{}");
    crash(session);
    cr_assert_eq(metric("warmbox_crashes_total", "provider=native"), 1);
    EXPECT(exec(neighbour, "true", ""), 200, "{'exit_code': 0, 'generation': 1}");

    daemon_stop(warmbox, SIGTERM);
    daemon_start(warmbox);
    cr_assert_str_not_empty(text_at(await_event_of(session, "session.crashed", ""), "detail"));
}

E2E(supervisor, an_agent_that_hangs_holds_up_no_other_session_and_can_be_deleted) {
    SERVE();
    const struct session *neighbour = create("{}");
    const struct session *session = create("{}");
    signal_process(session->agent, SIGSTOP);
    struct call *command = begin_exec(session, "true", "");
    expect_working(neighbour);

    destroy(session);
    cr_assert_eq(call_wait(command)->result, CURLE_OK, "the waiting client got no answer");
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(supervisor, a_command_that_its_session_ends_under_still_gives_its_output) {
    SERVE();
    const struct session *session = create("{}");
    struct call *call = begin_exec(session, "echo word; sleep 600", "");
    await_output(await_first_exec(session), "word");
    expire(session);
    const json_t *result =
        EXPECT(call_wait(call), 200, "{'status': 'killed', 'end_reason': 'expired'}");
    cr_assert(hit(result, "lifetime"));
    EXPECT_JSON(result, "{'stdout': 'word\\n', 'truncated': false}");
}

E2E(supervisor, an_agent_that_hangs_is_replaced_and_holds_no_call_for_ever) {
    SERVE();
    const struct session *session = create("{}");
    struct call *begun = begin_stream(session, "echo up; sleep 600", "");
    WAIT_UNTIL(*streamed(begun, "stdout"));
    signal_process(session->agent, SIGSTOP);
    EXPECT(exec(session, "true", "'timeout': 5"), 200, "{'exit_code': 0, 'generation': 2}");
    EXPECT_JSON(stream_exit(begun), "{'status': 'lost', 'end_reason': null}");
    EXPECT_TEXT(text_at(await_event_of(session, "session.crashed", ""), "detail"),
                "stopped answering");
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(supervisor, a_daemon_that_stops_tells_the_calls_that_wait) {
    SERVE(.native = "max_sandboxes: 1");
    const struct session *session = create("{}");
    struct call *command = begin_exec(session, "sleep 600", "");
    struct call *claim =
        BEGIN(.method = "POST", .path = "/v1/sessions", .body = quoted("{'wait': '1h'}"));
    await_first_exec(session);
    WAIT_UNTIL(metric("warmbox_claims_waiting", NULL) == 1);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    EXPECT_ERROR(call_wait(command), 503, "unavailable", "stopping");
    EXPECT_ERROR(call_wait(claim), 503, "unavailable", "stopping");
}
