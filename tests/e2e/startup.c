/* What stops start-up says so in one line, with the setting to change, and leaves nothing. */
#include <fcntl.h>
#include <sys/socket.h>

#include "harness.h"

static const struct outcome *try_serve(void) {
    return cli(ARGV("serve", "--config", warmbox->config_path));
}

static void expect_no_redis(void) {
    const char *socket = format("%s/redis/redis.sock", warmbox->state_dir);
    cr_assert_neq(kept_outcome(redis_ask(socket, ARGV("PING")))->status, 0, "Redis was left");
}

E2E(startup, it_prints_one_line_with_its_address) {
    CONFIGURE(.template = NO_POOL);
    int ends[2];
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    warmbox->pid = process_start(ARGV(WARMBOX_PROGRAM, "serve", "--config", warmbox->config_path),
                                 -1, ends[1], -1);
    fd_release(&ends[1]);
    WAIT_UNTIL(access(format("%s/url", warmbox->state_dir), F_OK) == 0);
    const char *url = state_line("url");
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);

    char said[1024] = "";
    cr_assert_gt(read(ends[0], said, sizeof said - 1), 0);
    fd_release(&ends[0]);
    cr_assert_eq(count_lines(said), 1);
    EXPECT_TEXT(said, url);
}

E2E(startup, a_port_in_use_stops_it) {
    int port = 0;
    AUTO_FD int holder = net_reserve(&port);
    cr_assert_eq(listen(holder, 1), 0);
    const char *address = format("127.0.0.1:%d", port);

    CONFIGURE(.listen = address);
    const struct outcome *outcome = try_serve();
    EXPECT_REFUSAL(outcome, address);
    EXPECT_REFUSAL(outcome, "listen");
    CONFIGURE(.metrics_listen = address);
    EXPECT_REFUSAL(try_serve(), "metrics_listen");
    expect_no_redis();
}

E2E(startup, a_second_daemon_on_the_state_folder_stops_and_disturbs_nothing) {
    SERVE();
    const struct session *session = create("{}");
    EXPECT_REFUSAL(try_serve(), warmbox->state_dir);
    cr_assert_str_eq(state_line("url"), warmbox->api.url);
    expect_working(session);
    expect_working(create("{}"));
}

E2E(startup, an_unreachable_redis_stops_it_without_showing_the_password) {
    const struct redis *down = own_redis();
    CONFIGURE(.yaml = format("redis: {url: 'redis://:hush-hush@127.0.0.1:%d/0'}", down->port));
    const struct outcome *outcome = try_serve();
    EXPECT_REFUSAL(outcome, format("127.0.0.1:%d", down->port));
    EXPECT_REFUSAL(outcome, "redis.url");
    cr_assert_null(strstr(outcome->err.data, "hush-hush"));
}

E2E(startup, a_wrong_redis_password_stops_it) {
    struct redis *redis = own_redis();
    redis_start(redis, "requirepass right");
    CONFIGURE(.yaml = format("redis: {url: 'redis://:wrong@127.0.0.1:%d/0'}", redis->port));
    EXPECT_REFUSAL(try_serve(), "password");
}

E2E(startup, a_redis_that_evicts_stops_it) {
    struct redis *redis = own_redis();
    redis_start(redis, "maxmemory 64mb\nmaxmemory-policy allkeys-lru");
    CONFIGURE(.yaml = format("redis: {url: 'unix://%s'}", redis->socket));
    EXPECT_REFUSAL(try_serve(), "noeviction");
}

E2E(startup, a_host_without_usable_cgroups_stops_it) {
    setenv("WARMBOX_TEST_CGROUP", warmbox->folder, true);
    CONFIGURE();
    EXPECT_REFUSAL(try_serve(), "cgroup_root");
    expect_no_redis();
}

/* The limit that this sets is that of a new user namespace, not the host's. */
E2E(startup, a_host_without_user_namespaces_stops_it) {
    CONFIGURE();
    const char *script = "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$@\"";
    EXPECT_REFUSAL(
        kept_outcome(process_run(ARGV("unshare", "--map-root-user", "sh", "-c", script, "sh",
                                      WARMBOX_PROGRAM, "serve", "--config", warmbox->config_path),
                                 NULL)),
        "user.max_user_namespaces");
    expect_no_redis();
}

E2E(startup, a_bad_config_stops_it_with_the_line_and_the_nearest_spelling) {
    static const char *const cases[][3] = {
        { "\nkeep_edned: 1h\n", ":5: ", "keep_ended" },
        { "templates:\n  default:\n    limits: {memory: plenty}\n", ":6: ", "memory" },
        { "templates:\n  default: {providers: [nativ]}\n", ":5: ", "native" },
        { "templates:\n\tdefault: {}\n", ":5: ", "bad.yaml" },
    };
    const char *start =
        format("listen: 127.0.0.1:0\nmetrics_listen: off\nstate_dir: '%s'\n", warmbox->state_dir);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = host_file("bad.yaml", format("%s%s", start, cases[i][0]));
        EXPECT_REFUSAL(cli(ARGV("check-config", path)), cases[i][1]);
        const struct outcome *outcome = cli(ARGV("serve", "--config", path));
        EXPECT_REFUSAL(outcome, cases[i][1]);
        EXPECT_REFUSAL(outcome, cases[i][2]);
    }
    EXPECT_REFUSAL(cli(ARGV("serve", "--config", format("%s/missing.yaml", warmbox->folder))),
                   "missing.yaml");
    cr_assert_neq(access(warmbox->state_dir, F_OK), 0);
}

E2E(startup, a_cap_that_the_provider_lacks_stops_it) {
    CONFIGURE(.local = true, .template = "providers: [local], limits: {memory: 64MiB}");
    EXPECT_REFUSAL(try_serve(), "unenforced");
    EXPECT_REFUSAL(cli(ARGV("check-config", warmbox->config_path)), "unenforced");
}

E2E(startup, a_node_is_renamed_only_while_it_has_no_live_session) {
    SERVE();
    const struct session *session = create("{}");
    daemon_stop(warmbox, SIGTERM);
    CONFIGURE(.yaml = "node: a");
    EXPECT_REFUSAL(try_serve(), text_at(session->json, "node"));

    SERVE();
    expect_working(session);
    destroy(session);
    daemon_stop(warmbox, SIGTERM);
    SERVE(.yaml = "node: a");
    EXPECT_JSON(create("{}")->json, "{'node': 'a'}");
}
