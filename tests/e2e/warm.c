/* The basic path. Like `caps` and `reaper`, this suite also runs under slow emulation. */
#include "harness.h"

E2E(warm, a_claim_takes_a_ready_sandbox_runs_a_command_and_the_pool_refills) {
    SERVE();
    const char *members = sandboxes();

    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'warm': true, 'template': 'default', 'provider': 'native',"
                               " 'generation': 1, 'ended_at': null, 'end_reason': null}");
    EXPECT_TEXT(members, session->sandbox);
    EXPECT(exec(session, "echo $((6 * 7))", ""), 200,
           "{'status': 'exited', 'exit_code': 0, 'stdout': '42\\n', 'stderr': ''}");

    await_full_pools();
    cr_assert_eq(metric("warmbox_claims_total", "result=warm"), 1);
    destroy(session);
    await_end(session, "deleted");
}

E2E(warm, an_empty_pool_means_a_cold_start) {
    SERVE(.template = NO_POOL);
    const struct session *session = create("{}");
    EXPECT_JSON(session->json, "{'warm': false}");
    expect_working(session);
    cr_assert_eq(metric("warmbox_claims_total", "result=cold"), 1);
}

E2E(warm, start_has_run_before_the_claim_and_never_sees_its_env) {
    SERVE(.template = POOL_OF(1) ", env: {A: template, B: template, C: template},"
                                 " start: 'echo $A $B >/tmp/seen; exec sleep 600',"
                                 " ready: 'test -s /tmp/seen', start_timeout: 1m");
    const struct session *session = create("{'env': {'B': 'claim', 'C': 'claim'}}");
    EXPECT_JSON(session->json, "{'warm': true}");
    cr_assert_str_eq(run(session, "cat /tmp/seen"), "template template\n");
    WAIT_UNTIL(strstr(run(session, "cat /proc/[0-9]*/comm; true"), "sleep\n"));
    EXPECT(exec(session, "echo $A $B $C", "'env': {'C': 'command'}"), 200,
           "{'stdout': 'template claim command\\n'}");
}

E2E(warm, a_file_goes_in_and_comes_out) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT(put_file(session, "in.txt", "hello"), 200, "{'size': 5}");
    run(session, "tr a-z A-Z <in.txt >out.txt");
    cr_assert_str_eq(buffer_text(&get_file(session, "out.txt")->body), "HELLO");
}

E2E(warm, the_cli_runs_python_in_a_sandbox) {
    SERVE();
    cr_assert_str_eq(EXPECT_EXIT(cli(ARGV("run", "--", "python3", "-c", "print(6*7)")), 0), "42\n");
}
