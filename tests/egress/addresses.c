/* Where an allowed name may lead, and what has no way out at all. Every address here belongs to
 * the test's own namespace, where the mocks would answer on it. */
#include <sys/mount.h>

#include "egress/rig.h"

#define PRIVATE "egress.private"
#define ALL_RANGES "private: [0.0.0.0/0, '::/0']"

static const struct inner_host {
    const char *name, *address, *range;
    bool is_added; /* otherwise the namespace has the address already */
} inner_hosts[] = {
    { "ten.test", "10.1.2.3", "10.0.0.0/8", true },
    { "office.test", "172.16.5.5", "172.16.0.0/12", true },
    { "home.test", "192.168.7.7", "192.168.7.7", true },
    { "link.test", "169.254.7.7", "169.254.7.0/24", true },
    { "unique.test", "fd00::7", "fd00::/8", true },
    { "carrier.test", "100.64.0.7", "100.64.0.0/10", false },
    { "own.test", OWN_ADDRESS, OWN_ADDRESS, false },
    { "loop.test", "127.0.0.5", "127.0.0.5", false },
    { "loop6.test", "::1", "::1", false },
    { "mapped.test", "::ffff:10.9.9.9", "10.9.9.9", false },
};

NETWORK(addresses, one_that_is_not_public_is_refused_until_it_is_listed) {
    struct buffer *ranges = kept_buffer();
    for (const struct inner_host *host = inner_hosts; host < inner_hosts + COUNT_OF(inner_hosts);
         host++) {
        if (host->is_added)
            internet_add_address(host->address);
        internet_name(internet, host->address, host->name);
        buffer_printf(ranges, "'%s', ", host->range);
    }
    SERVE_GATES(.allow = "'*'");
    const struct session *session = create("{}");

    for (size_t i = 0; i < COUNT_OF(inner_hosts); i++) {
        const char *name = inner_hosts[i].name;
        const char *address = inner_hosts[i].address;
        EXPECT_UNREACHED(session, format("http://%s", name), name, PRIVATE);
        EXPECT_UNREACHED(session, format("https://%s", name), name, PRIVATE);
        EXPECT_UNREACHED(session,
                         strchr(address, ':') ? format("http://[%s]", address)
                                              : format("http://%s", address),
                         "", PRIVATE);
    }

    RELOAD_GATES(.allow = "'*'", .egress = format("private: [%s]", buffer_text(ranges)));
    for (size_t i = 0; i < COUNT_OF(inner_hosts); i++)
        EXPECT_ALLOWED(session, format("http://%s", inner_hosts[i].name));
    EXPECT_UNREACHED(session, "http://192.168.7.8", "192.168.7.8", PRIVATE);

    const char *download = begin_trickle(session, "http://ten.test");
    RELOAD_GATES(.allow = "'*'");
    cr_assert_neq(number_at(await_exit(download), "exit_code"), 0);
}

NETWORK(addresses, only_an_allowed_name_is_resolved_and_only_once) {
    SERVE_GATES(.allow = "fickle.example.com, missing.example.com");
    const struct session *session = create("{}");
    EXPECT_UNREACHED(session, "https://data.leak.test", "data.leak.test", "egress.allow");
    EXPECT_DENIED(session, CURL "--noproxy '*' http://data.leak.test", "data.leak.test",
                  "egress.allow");
    run(session, "getent ahosts more.leak.test missing.example.com; true");
    cr_assert_eq(count_received("{'kind': 'query'}"), 0);

    EXPECT_JSON(EXPECT_ALLOWED(session, "https://fickle.example.com"),
                "{'address': '" PUBLIC_ADDRESS "'}");
    cr_assert_eq(count_received("{'kind': 'query', 'ipv4': true}"), 1);
    EXPECT_UNREACHED(session, "https://fickle.example.com", "fickle.example.com", PRIVATE);
    EXPECT_TEXT(first_line(run(session, "curl -si http://missing.example.com")), " 502 ");
}

/* Makes /srv/shown, /srv/results and /srv/hidden, in the test's own mount namespace. */
static const char *open_paths(void) {
    on_host(format("cd '%s' && mkdir -m 755 srv srv/shown srv/results srv/hidden &&"
                   "echo data | tee srv/shown/file srv/hidden/file && chmod 666 srv/*/file",
                   warmbox->folder));
    cr_assert_eq(mount(format("%s/srv", warmbox->folder), "/srv", NULL, MS_BIND, NULL), 0);
    return "read: [/srv/shown], write: [/srv/results]";
}

static void expect_no_direct_socket(const struct session *session) {
    cr_assert_str_eq(run(session, "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs"), "lo\n");
    cr_assert_str_eq(run_client(session, "direct tcp " PUBLIC_ADDRESS " 443"), "ENETUNREACH\n");
    cr_assert_str_eq(run_client(session, "direct udp " PUBLIC_ADDRESS " 53"), "ENETUNREACH\n");
    cr_assert_str_eq(run_client(session, "direct tcp 127.0.0.1 8080"), "ECONNREFUSED\n");
    cr_assert_str_eq(run_client(session, "direct tcp ::1 8080"), "ECONNREFUSED\n");
}

NETWORK(addresses, egress_stays_closed_with_paths_to_read_and_write) {
    SERVE(.template = format(POOL_OF(1) ", %s", open_paths()));
    const struct session *session = create("{}");
    run(session, "cp /srv/shown/file /srv/results");
    EXPECT_UNREACHED(session, "https://" OPEN, OPEN, "egress.allow");
    EXPECT_UNREACHED(session, "http://" PUBLIC_ADDRESS, PUBLIC_ADDRESS, "egress.allow");
    run(session, "! " CURL "--noproxy '*' http://" OPEN);
    expect_no_direct_socket(session);
    cr_assert_eq(count_received("{}"), 0);
}

static void expect_walled_off(const struct session *session, const char *host, int port) {
    const char *url = format("http://%s:%d/healthz", host, port);
    EXPECT_DENIED(session, format(CURL "--noproxy '' -g %s", url), "", "");
    EXPECT_DENIED(session, format(CURL "--noproxy '' -g --proxytunnel %s", url), "", "");
    EXPECT_ERROR(act(session, "fetch", format("{'url': '%s'}", url)), 403, "forbidden", "");
}

NETWORK(addresses, with_egress_wide_open_the_daemon_redis_and_other_paths_stay_out_of_reach) {
    static const char *const loopback[] = { "127.0.0.1", "localhost", "loop.test",
                                            "[::ffff:127.0.0.1]" };
    enum { METRICS_PORT = 7071 };
    internet_name(internet, "127.0.0.1", "loop.test");
    struct redis *redis = own_redis();
    redis_start(redis, "");
    SERVE_GATES(.allow = "'*:*'", .egress = ALL_RANGES, .template = open_paths(),
                .yaml = format("redis: {url: 'redis://127.0.0.1:%d/0'}", redis->port),
                .metrics_listen = format("0.0.0.0:%d", METRICS_PORT));
    const struct session *session = create("{}");

    const int ports[] = { warmbox->port, METRICS_PORT, redis->port };
    for (size_t i = 0; i < COUNT_OF(loopback); i++)
        EXPECT_ALLOWED(session, format("--noproxy '' -g http://%s:8080", loopback[i]));
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        for (size_t j = 0; j < COUNT_OF(loopback); j++)
            expect_walled_off(session, loopback[j], ports[i]);
        expect_walled_off(session, "0.0.0.0", ports[i]);
        cr_assert_str_eq(run_client(session, format("direct tcp 127.0.0.1 %d", ports[i])),
                         "ECONNREFUSED\n");
    }
    expect_walled_off(session, OWN_ADDRESS, METRICS_PORT);
    expect_walled_off(session, "127.0.0.5", METRICS_PORT);
    expect_no_direct_socket(session);

    run(session, "cp /srv/shown/file /srv/results && ! echo changed >/srv/shown/file");
    run(session, format("test ! -e /srv/hidden && test ! -e '%s'", warmbox->folder));
    cr_assert_str_eq(on_host("cat /srv/shown/file /srv/results/file"), "data\ndata\n");
}

NETWORK(addresses, local_refuses_a_template_with_a_gate) {
    static const char *const gates[][2] = { { "read", "[/srv/shown]" },
                                            { "write", "[/srv/results]" },
                                            { "egress", "{allow: [" OPEN "]}" },
                                            { "credentials", "[git]" } };
    open_paths();
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        CONFIGURE(.local = true, .yaml = "credentials: {git: {hosts: [" GIT "]}}",
                  .template = format("providers: [local], %s: %s", gates[i][0], gates[i][1]));
        const struct outcome *refusal = cli(ARGV("serve", "--config", warmbox->config_path));
        EXPECT_EXIT(refusal, 1);
        EXPECT_TEXT(buffer_text(&refusal->err), gates[i][0]);
        EXPECT_TEXT(buffer_text(&refusal->err), "local");
    }
}
