/* The provider `local` runs the same agent, and admits that it caps nothing. */
#include "states.h"

#define SERVE_LOCAL() SERVE(.local = true, .template = "providers: [local], " POOL_OF(1))

E2E(local, it_runs_commands_and_moves_files) {
    SERVE_LOCAL();
    const struct session *session = create("{'env': {'WHO': 'world'}}");
    EXPECT_JSON(session->json, "{'provider': 'local', 'warm': true}");
    EXPECT(put_file(session, "in", "hello"), 200, NULL);
    run(session, "echo $(cat in) $WHO >out");
    cr_assert_str_eq(buffer_text(&get_file(session, "out")->body), "hello world\n");
}

E2E(local, a_cap_that_it_cannot_enforce_is_null_and_cannot_be_lowered) {
    static const char *const caps[][2] = {
        { "cpu", "0.5" }, { "memory", "'64MiB'" }, { "pids", "16" }, { "disk", "'64MiB'" }
    };
    SERVE_LOCAL();
    for (size_t i = 0; i < COUNT_OF(caps); i++) {
        const char *claim = format("{'limits': {'%s': %s}}", caps[i][0], caps[i][1]);
        EXPECT_ERROR(api("POST", "/v1/sessions", claim), 501, "unsupported", caps[i][0]);
    }
    EXPECT_JSON(create("{}")->json, "{'limits': {'cpu': null, 'memory_bytes': null,"
                                    " 'pids': null, 'disk_bytes': null}}");
}

E2E(local, the_caps_of_the_agent_still_hold) {
    SERVE_LOCAL();
    const struct session *session = create("{'limits': {'command': '2s', 'output': 64}}");
    EXPECT(exec(session, "seq 1000; sleep 60", ""), 200,
           "{'status': 'timeout', 'truncated': true}");
    expire(session);
}

E2E(local, a_session_is_adopted_and_its_end_leaves_nothing) {
    SERVE_LOCAL();
    const struct session *session = create("{}");
    pid_t child = (pid_t)strtol(run(session, "setsid sleep 120 & echo $!"), NULL, 10);
    daemon_stop(warmbox, SIGKILL);
    daemon_start(warmbox);
    expect_working(session);
    cr_assert(process_alive(child));

    destroy(session);
    WAIT_UNTIL(!process_alive(child) && !process_alive(session->agent));
    WAIT_UNTIL(!*traces_of(session->sandbox));
}

E2E(local, a_session_is_frozen_woken_and_restored) {
    SERVE_LOCAL();
    const struct session *session = create("{}");
    const char *job = background(session, "echo $$; until [ -e go ]; do :; done", "");
    await_output(job, "\n");
    const char *cpu_time =
        format("cat /proc/%s/schedstat", first_line(text_at(get(job), "stdout")));
    suspend(session);
    WAIT_UNTIL(stays_the_same(cpu_time));

    open_gate(session);
    EXPECT_JSON(await_exit(job), "{'exit_code': 0, 'saved': true}");
    crash(session);
    cr_assert_str_eq(run(session, "ls"), "go\n");
}

E2E(local, it_serves_only_the_templates_that_name_it) {
    SERVE(.local = true, .native = "max_sandboxes: 1",
          .templates = "dev: {providers: [local], " POOL_OF(1) "}");
    EXPECT_JSON(create("{'provider': 'native'}")->json, "{'provider': 'native'}");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'provider': 'local'}"), 400, "invalid", "local");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'wait': 0}"), 503, "at_capacity", "");
    EXPECT_JSON(create("{'template': 'dev'}")->json, "{'provider': 'local', 'warm': true}");
}
