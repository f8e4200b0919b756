/* What a command sees of the host and of other sessions: nothing. */
#include "harness.h"

E2E(isolation, a_command_is_an_unprivileged_user_in_namespaces_of_its_own) {
    static const char *const kinds[] = { "user", "mnt", "pid", "net", "ipc", "uts", "cgroup" };
    SERVE();
    const struct session *session = create("{}");
    cr_assert_str_eq(run(session, "id -un; echo $HOME $PWD"), "user\n/home/user /workspace\n");
    const char *status = run(session, "cat /proc/self/status");
    EXPECT_TEXT(status, "CapEff:\t0000000000000000\n");
    EXPECT_TEXT(status, "NoNewPrivs:\t1\n");
    EXPECT_TEXT(status, "Seccomp:\t2\n");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *script = format("readlink /proc/self/ns/%s", kinds[i]);
        cr_assert_str_neq(run(session, script), on_host(script));
    }
}

E2E(isolation, the_state_folder_is_out_of_reach_of_commands_and_of_file_calls) {
    SERVE();
    const struct session *session = create("{}");
    const char *token = format("%s/token", warmbox->state_dir);
    run(session, format("! test -e '%s' && ln -s '%s' link", token, token));
    EXPECT_ERROR(get_file(session, token), 404, "not_found", "");
    EXPECT_ERROR(get_file(session, format("../../..%s", token)), 404, "not_found", "");
    EXPECT_ERROR(get_file(session, "link"), 404, "not_found", "");
}

E2E(isolation, the_environment_and_descriptors_of_the_daemon_stay_outside) {
    setenv("PLATFORM_KEY", "only-for-the-daemon", true);
    SERVE();
    const struct session *session = create("{}");
    cr_assert_null(strstr(run(session, "cat /proc/[0-9]*/environ | tr '\\0' ' '"), "PLATFORM_KEY"));
    EXPECT(api("POST", under(session, "exec"), "{'argv': ['ls', '/proc/self/fd']}"), 200,
           "{'stdout': '0\\n1\\n2\\n3\\n'}"); /* the last is the folder that ls is reading */
}

E2E(isolation, the_only_network_is_a_loopback_of_its_own) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT_TEXT(run(session, "cat /proc/net/dev"), "lo:");
    cr_assert_eq(count_lines(run(session, "cat /proc/net/route")), 1, "only the heading");
    const json_t *result =
        EXPECT(exec(session, format(": </dev/tcp/127.0.0.1/%d", warmbox->port), ""), 200,
               "{'exit_code': 1}");
    EXPECT_TEXT(text_at(result, "stderr"), "refused");
}

E2E(isolation, sessions_share_no_file_process_or_command) {
    SERVE();
    const struct session *first = create("{}");
    const struct session *second = create("{}");
    const char *job = background(first, "touch mark /tmp/mark; echo up; exec sleep 600", "");
    await_output(job, "up");
    cr_assert_str_empty(run(second, "find . /tmp -name mark"));
    cr_assert_null(strstr(run(second, "cat /proc/[0-9]*/comm"), "sleep"));
    EXPECT_ERROR(CALL(.path = format("%s/execs%s", second->path, strrchr(job, '/'))), 404,
                 "not_found", "");
}

E2E(isolation, a_server_may_listen_on_a_low_port_of_its_own_loopback) {
    SERVE();
    run(create("{}"), "python3 -c \"import socket; socket.socket().bind(('', 80))\"");
}
