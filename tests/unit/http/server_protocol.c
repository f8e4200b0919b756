#include "base/memory.h"
#include "server_rig.h"

static void open_defaults(void) {
    rig_open((struct http_options){ 0 });
}

TestSuite(protocol, .init = open_defaults, .fini = rig_close, .timeout = 120);

static void expect_refusal(const char *request, const char *status, const char *code) {
    const char *reply = peer_expect_close(peer_ask(request));
    AUTO_FREE char *error = xasprintf("\r\n\r\n{\"error\":{\"code\":\"%s\",\"message\":\"", code);
    cr_expect(strstr(reply, status) && strstr(reply, error), "%.80s gave %s", request, reply);
}

Test(protocol, one_connection_serves_request_after_request) {
    struct peer *peer = peer_ask(GET("/echo"));
    peer_expect(peer, "HTTP/1.1 200 OK\r\n");
    peer_expect(peer, "Content-Type: text/plain\r\nContent-Length: 11\r\n\r\nGET /echo .");
    peer_send(peer, "\r\n" POST("/echo", "Content-Length: 4") "text");
    peer_expect(peer, "POST /echo text.");
}

Test(protocol, the_query_is_decoded_and_the_path_is_not) {
    peer_expect(peer_ask(GET("/a%20b+?x=1+%2B%c3%A9&&x=a=b&%66lag&=")),
                "GET /a%20b+[x=1 +\xc3\xa9][x=a=b][flag=][=] .");
    peer_expect(peer_ask(GET("http://test:1/echo?to=http://x/")), "GET /echo[to=http://x/] .");
}

Test(protocol, headers_are_found_in_any_case_without_their_padding) {
    peer_expect(peer_ask(POST("/echo", "Empty:\r\nBlank: \r\nx-NOTE: \t a b \t")), "/echo<a b> .");
    peer_expect(peer_ask(POST("/echo", "X-Note:")), "/echo<> .");
}

Test(protocol, requests_mean_the_same_however_their_bytes_are_split) {
    static const char requests[] = POST("/echo?a=b", "X-Note: hi\r\nTransfer-Encoding: chunked") //
        "2;ext=1\r\nab\r\n3\r\ncde\r\n0\r\nX-Trailer: t\r\n\r\n"                                 //
        POST("/echo", "Content-Length: 2") "fg" GET("/echo");
    struct peer *peer = peer_connect();
    for (size_t step = 1; step < sizeof requests; step++) {
        for (const char *at = requests; *at; at += strnlen(at, step))
            peer_send_bytes(peer, at, strnlen(at, step));
        peer_expect(peer, "POST /echo[a=b]<hi> abcde.");
        peer_expect(peer, "POST /echo fg.");
        peer_expect(peer, "GET /echo .");
    }
}

Test(protocol, a_pipelined_request_waits_for_the_reply_before_it) {
    struct peer *peer = peer_ask(GET("/hold") GET("/echo"));
    TURN_UNTIL(rig.ended);
    cr_expect_eq(rig.handled, 1);
    http_add_header(rig.held, "X-Added", "yes");
    http_reply(rig.held, 204, NULL, NULL);
    cr_expect_eq(rig.handled, 1, "no handler runs inside a call");
    const char *first = peer_expect(peer, "X-Added: yes\r\n\r\nHTTP/1.1 200");
    cr_expect(strstr(first, "204 No Content") && !strstr(first, "Content-Length"));
}

Test(protocol, a_long_pipeline_is_answered_in_order) {
    AUTO_BUFFER struct buffer requests = { 0 };
    for (int i = 0; i < 2000; i++)
        buffer_printf(&requests, GET("/%d"), i);
    struct peer *peer = peer_ask(requests.data);
    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *reply = xasprintf("GET /%d .", i);
        peer_expect(peer, reply);
    }
    cr_expect_eq(rig.handled, 2000);
}

Test(protocol, continue_is_sent_only_when_the_body_is_wanted) {
    struct peer *wanted = peer_ask(POST("/echo", "Expect: 100-Continue\r\nContent-Length: 2"));
    peer_expect(wanted, "HTTP/1.1 100 Continue\r\n\r\n");
    peer_send(wanted, "ok");
    peer_expect(wanted, "POST /echo ok.");
    const char *reply =
        peer_expect_close(peer_ask(POST("/early", "Expect: 100-continue\r\nContent-Length: 2")));
    cr_expect(strstr(reply, "HTTP/1.1 401") == reply && strstr(reply, "Connection: close"));
}

Test(protocol, a_connection_closes_when_the_client_asks_or_speaks_1_0) {
    struct peer *old = peer_ask("GET /echo HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    peer_expect(old, "Connection: keep-alive\r\n\r\nGET /echo .");
    peer_send(old, "GET /echo HTTP/1.0\r\n\r\n");
    cr_expect(strstr(peer_expect_close(old), "Connection: close\r\n\r\nGET /echo ."));
    peer_expect_close(peer_ask(POST("/echo", "Connection: close") GET("/echo")));
    cr_expect_eq(rig.handled, 3);
}

Test(protocol, head_gets_the_length_without_the_body) {
    struct peer *peer = peer_ask("HEAD /echo HTTP/1.1\r\n\r\n" GET("/echo"));
    peer_expect(peer, "Content-Length: 12\r\n\r\nHTTP/1.1 200");
}

Test(protocol, an_offer_to_upgrade_is_served_as_a_plain_request) {
#define UPGRADE "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c"
    struct peer *peer = peer_ask(POST("/echo", UPGRADE "\r\nContent-Length: 4") "body" //
                                 POST("/bare", UPGRADE) GET("/next"));
    peer_expect(peer, "POST /echo body.");
    peer_expect(peer, "POST /bare .");
    peer_expect(peer, "GET /next .");
}

Test(protocol, a_malformed_request_never_reaches_the_handler) {
    const char *const requests[] = {
        "\x16\x03\x01 hello",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET / HTTP/2.0\r\n\r\n",
        GET("/?a=%zz"),
        GET("/?a=%4"),
        GET("/?a=%00"),
        POST("/", "No colon"),
        POST("/", "Content-Length: -1"),
        POST("/", "Content-Length: 99999999999999999999"),
        POST("/", "Content-Length: 1\r\nContent-Length: 2"),
        POST("/", "Content-Length: 1\r\nTransfer-Encoding: chunked"),
        POST("/", "Transfer-Encoding: gzip, chunked"),
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        expect_refusal(requests[i], "400 Bad Request", "invalid");
    cr_expect_eq(rig.handled, 0);
}

Test(protocol, a_body_that_breaks_off_into_nonsense_aborts_its_request) {
    struct peer *peer = peer_ask(POST("/hold", "Transfer-Encoding: chunked") "1\r\na\r\n");
    TURN_UNTIL(rig.held);
    peer_send(peer, "nonsense\r\n");
    cr_expect(strstr(peer_expect_close(peer), "400 Bad Request"));
    cr_expect(rig.aborted == 1 && rig.ended == 0);
}

Test(protocol, a_head_is_refused_just_past_its_size) {
    int room = 32 * 1024 - (int)strlen(POST("/echo", "Pad: "));
    AUTO_FREE char *largest = xasprintf(POST("/echo", "Pad: %0*d"), room, 0);
    AUTO_FREE char *larger = xasprintf(POST("/echo", "Pad: %0*d"), room + 1, 0);
    peer_expect(peer_ask(largest), "200 OK");
    expect_refusal(larger, "431", "too_large");
}

Test(protocol, a_head_is_refused_just_past_100_headers) {
    AUTO_BUFFER struct buffer headers = { 0 };
    for (int i = 0; i < 100; i++)
        buffer_puts(&headers, "A: b\r\n");
    AUTO_FREE char *most = xasprintf("GET /echo HTTP/1.1\r\n%s\r\n", headers.data);
    AUTO_FREE char *more = xasprintf("GET /echo HTTP/1.1\r\nA: b\r\n%s\r\n", headers.data);
    peer_expect(peer_ask(most), "200 OK");
    expect_refusal(more, "431", "too_large");
}
