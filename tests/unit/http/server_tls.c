#include "net/context.h"
#include "server_rig.h"

TestSuite(secure, .fini = rig_close, .timeout = 120);

static void open_secure(uint64_t head_timeout_ms) {
    SSL_CTX *tls = tls_server_context();
    rig_open((struct http_options){
        .tls = tls, .head_timeout_ms = head_timeout_ms, .idle_timeout_ms = UINT32_MAX });
    SSL_CTX_free(tls);
}

Test(secure, a_handshake_that_never_begins_or_never_ends_is_dropped) {
    open_secure(SOON_MS);
    cr_expect_str_empty(peer_expect_close(peer_connect()));
    cr_expect_str_empty(peer_expect_close(peer_ask("\x16\x03\x01")));
}

Test(secure, a_plain_request_is_refused_in_the_clear_and_never_handled) {
    open_secure(0);
    cr_expect(strstr(peer_expect_close(peer_ask(GET("/echo"))), "400 Bad Request"));
    cr_expect_eq(rig.handled, 0);
}

Test(secure, a_malformed_handshake_gets_an_alert_and_no_more_time) {
    open_secure(UINT32_MAX);
    struct peer *peer = peer_connect();
    static const char hello[] = "\x16\x03\x01\x00\x08nonsense";
    peer_send_bytes(peer, hello, sizeof hello - 1);
    cr_expect_eq(peer_expect_close(peer)[0], SSL3_RT_ALERT);
}
