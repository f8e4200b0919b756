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

/* With every gate open, and a host path right beside the state folder. */
static const struct session *create_with_open_gates(const char *yaml) {
    on_host(format("cd %s && mkdir data out", warmbox->folder));
    SERVE(.yaml = yaml,
          .template = format(NO_POOL ", read: [%s/data], write: [%s/out], egress: {allow: ['*:*']}",
                             warmbox->folder, warmbox->folder));
    return create("{}");
}

static void expect_out_of_reach(const struct session *session, int port) {
    run(session, format("! (: </dev/tcp/127.0.0.1/%d)", port));
    const char *tunnel = format("curl -s -o /dev/null -w '%%{http_connect}' --noproxy '' -p "
                                "-x $HTTP_PROXY http://127.0.0.1:%d/healthz; true",
                                port);
    cr_assert_str_eq(run(session, tunnel), "403");
}

E2E(isolation, the_api_and_redis_are_out_of_reach_even_where_loopback_is_allowed) {
    struct redis *redis = own_redis();
    redis_start(redis, "");
    const struct session *session = create_with_open_gates(format(
        "redis: {url: 'redis://127.0.0.1:%d'}\negress: {private: [127.0.0.0/8]}", redis->port));
    expect_out_of_reach(session, warmbox->port);
    expect_out_of_reach(session, redis->port);
    run(session, format("! test -e %s", redis->socket));
}

E2E(isolation, host_paths_lead_to_no_socket_of_redis_or_of_an_agent) {
    const struct session *session = create_with_open_gates(NULL);
    cr_assert_str_not_empty(on_host(format("find %s -type s", warmbox->state_dir)));
    cr_assert_str_empty(run(session, "find / -type s ! -path '/usr/*' -print -o"
                                     " '(' -path /usr -o -path /proc ')' -prune"));
    cr_assert_str_eq(run(session, format("cd %s/out; ls ..", warmbox->folder)), "data\nout\n");
    run(session, "! grep @ /proc/net/unix && ! ls /proc/1/fd/0/ && ! ls /proc/1/root/");
}

E2E(isolation, open_gates_show_no_process_or_server_of_the_host_or_of_another_session) {
    const struct session *first = create_with_open_gates(NULL);
    const struct session *second = create("{}");
    await_output(background(first, "exec python3 -u -m http.server 8000", ""), "Serving");
    run(first, ": </dev/tcp/127.0.0.1/8000");
    run(second, "! (: </dev/tcp/127.0.0.1/8000)");
    cr_assert_str_eq(run(second, "cd /proc; for p in [0-9]*; do [ $p = $$ ] || echo $p; done"),
                     "1\n");
}

E2E(isolation, the_trust_store_is_the_gates_and_holds_no_key_of_the_hosts) {
    const struct session *session = create_with_open_gates(NULL);
    run(session, "cmp /etc/ssl/certs/ca-certificates.crt $SSL_CERT_FILE &&"
                 "cmp /etc/ssl/cert.pem $SSL_CERT_FILE && ! test -e /usr/lib/ssl/private &&"
                 "openssl req -x509 -newkey ed25519 -nodes -subj /CN=own -keyout key -out cert");
}
