/* The proxy neither changes traffic nor holds it back. Each side sends its next piece only once the
 * other has the last, so a proxy that waits for more never gets it. */
#include "egress/rig.h"

/* A tunnel, TLS that the proxy ends, and plain HTTP. */
static const char *const origins[] = { "https://" OPEN, "https://" API, "http://" OPEN };

NETWORK(streams, each_piece_passes_before_the_next_is_sent) {
    SERVE_GATES();
    const struct session *session = create("{}");
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        const char *sizes = "1\n1\n1\n4194304\n";
        cr_assert_str_eq(run_client(session, format("events %s chunked", origins[i])), sizes);
        cr_assert_str_eq(run_client(session, format("events %s close", origins[i])), sizes);
        cr_assert_str_eq(run_client(session, format("upload %s", origins[i])), "one\ntwo\nthree\n");
    }
    cr_assert_str_eq(run_client(session, "websocket " OPEN), "101 websocket\none\ntwo\n");
    cr_assert_str_eq(run_client(session, "websocket " API), "101 websocket\none\ntwo\n");
    EXPECT_JSON(last_request(), "{'path': '/websocket', 'authorization': 'Bearer " SECRET "'}");
}

NETWORK(streams, bodies_of_every_size_pass_unchanged) {
    SERVE_GATES();
    const struct session *session = create("{}");
    for (size_t i = 0; i < COUNT_OF(origins); i++)
        run(session, format("set -e; cd /dev/shm; for size in 0 1 65537 5M; do"
                            "    head -c $size /dev/urandom >sent; url=%s/mirror;" CURL FEW_ROOTS
                            "    --data-binary @sent $url | cmp - sent;" CURL FEW_ROOTS
                            "    -T - $url <sent | cmp - sent;"
                            "done",
                            origins[i]));
}

NETWORK(streams, tls_is_ended_only_for_a_credential_or_a_rule_and_verifies_after_a_sleep) {
    SERVE_GATES(.allow = OPEN ", " API ", {host: " DENIED ", methods: [GET]}");
    const struct session *session = create("{}");
    const char *servers_own = on_host(format(
        "openssl x509 -in '%s' -outform DER | sha256sum | cut -d' ' -f1", internet->server_file));
    cr_assert_str_eq(run_client(session, "fingerprint " OPEN), servers_own);
    cr_assert_str_neq(run_client(session, "fingerprint " DENIED), servers_own);

    suspend(session);
    client_run(SECOND_MS); /* a clock that stood still would now be behind */
    uint64_t before_ms = clock_unix_ms();
    uint64_t inside_ms = strtoull(run(session, "date +%s%3N"), NULL, 10);
    cr_assert(before_ms <= inside_ms && inside_ms <= clock_unix_ms());
    EXPECT_SENT(session, "https://" API, "Bearer " SECRET);
    cr_assert_geq(strtod(run_client(session, "certificate_age " API), NULL), 300, "not backdated");
}

NETWORK(streams, a_download_keeps_a_session_awake) {
    SERVE_GATES(.template = "idle: {suspend: 2s}");
    const struct session *downloading = create("{}");
    begin_trickle(downloading, "https://" OPEN);
    size_t suspensions = count_events(downloading, "session.suspended");

    const struct session *idle = create("{}");
    await_state(idle, "suspended");
    resume(idle);
    await_state(idle, "suspended");
    cr_assert_eq(count_events(downloading, "session.suspended"), suspensions);

    end_trickles();
    await_state(downloading, "suspended");
}
