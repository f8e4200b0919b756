#include "base/memory.h"
#include "base/units.h"
#include "server_rig.h"

static void open_defaults(void) {
    rig_open((struct http_options){ 0 });
}

TestSuite(streams, .init = open_defaults, .fini = rig_close, .timeout = 120);

static const char zeros[MIB];

static struct peer *begin_stream(const char *request) {
    rig.held = NULL;
    struct peer *peer = peer_ask(request);
    TURN_UNTIL(rig.held);
    http_begin(rig.held, 200, "text/plain");
    return peer;
}

Test(streams, each_write_is_a_chunk_and_an_empty_one_ends_nothing) {
    struct peer *peer = begin_stream(GET("/hold") GET("/echo"));
    peer_expect(peer, "Transfer-Encoding: chunked\r\n\r\n");
    cr_expect(http_write(rig.held, "0123456789", 10) && http_write(rig.held, "", 0));
    http_finish(rig.held);
    cr_expect_str_eq(peer_expect(peer, "200"), "a\r\n0123456789\r\n0\r\n\r\nHTTP/1.1 200");
}

Test(streams, http_1_0_gets_bare_bytes_and_head_gets_none) {
    const char *const requests[] = { "GET /hold HTTP/1.0\r\n\r\n", "HEAD /hold HTTP/1.1\r\n\r\n" };
    const char *const bodies[] = { "text", "" };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct peer *peer = begin_stream(requests[i]);
        (void)http_write(rig.held, "text", 4);
        http_finish(rig.held);
        peer_expect(peer, "\r\n\r\n");
        cr_expect_str_eq(peer_expect_close(peer), bodies[i]);
        cr_expect_not(peer->reset);
    }
}

Test(streams, an_aborted_reply_cannot_pass_for_a_whole_one) {
    struct peer *chunked = begin_stream(GET("/hold"));
    http_abort(rig.held);
    cr_expect_null(strstr(peer_expect_close(chunked), "0\r\n\r\n"));
    struct peer *old = begin_stream("GET /hold HTTP/1.0\r\n\r\n");
    http_abort(rig.held);
    peer_expect_close(old);
    cr_expect(old->reset);
    cr_expect_eq(rig.aborted, 0);
}

Test(streams, a_writer_is_held_back_until_the_client_reads_and_nothing_is_lost) {
    AUTO_BUFFER struct buffer sent = { 0 };
    struct peer *peer = begin_stream("GET /hold HTTP/1.0\r\n\r\n");
    peer_expect(peer, "\r\n\r\n");
    for (unsigned round = 1; round <= 3; round++) {
        for (bool room = true; room;) {
            size_t start = sent.size;
            buffer_printf(&sent, "%9999zu\n", start);
            room = http_write(rig.held, sent.data + start, sent.size - start);
        }
        cr_assert_eq(rig.drained, round - 1);
        while (rig.drained < round)
            peer_receive(peer, MIB);
    }
    http_finish(rig.held);
    cr_expect(strcmp(peer_expect_close(peer), buffer_text(&sent)) == 0);
}

Test(streams, a_large_reply_reaches_a_client_that_has_stopped_sending) {
    struct peer *peer = peer_ask(GET("/hold"));
    TURN_UNTIL(rig.held);
    struct buffer body = { 0 };
    for (int i = 0; i < 16; i++)
        buffer_append(&body, zeros, sizeof zeros);
    http_reply(rig.held, 200, "application/octet-stream", &body);
    cr_assert_eq(shutdown(peer->fd, SHUT_WR), 0);
    peer_expect(peer, "\r\n\r\n");
    peer_expect_close(peer);
    cr_expect_eq(peer->received.size, 16 * MIB);
}

Test(streams, a_pause_holds_the_client_back_and_loses_nothing) {
    struct peer *peer = peer_ask(POST("/hold?paused", "Content-Length: 67108864"));
    TURN_UNTIL(rig.held);
    cr_expect_eq(http_content_length(rig.held), 64 * MIB);
    size_t left = 64 * MIB;
    for (int i = 0; i < 60; i++)
        left -= peer_offer(peer, zeros, MIB);
    cr_expect(left > 32 * MIB && rig.body.size == 0);
    http_pause(rig.held, false);
    cr_expect_eq(rig.body.size, 0, "no event runs inside a call");
    while (left > 0)
        left -= peer_offer(peer, zeros, left < MIB ? left : MIB);
    TURN_UNTIL(rig.ended);
    cr_expect_eq(rig.body.size, 64 * MIB);
}

Test(streams, an_early_reply_reaches_a_client_that_first_sends_all_its_body) {
    struct peer *peer = peer_ask(POST("/early", "Content-Length: 33554432"));
    for (int i = 0; i < 32; i++)
        peer_send_bytes(peer, zeros, MIB);
    cr_expect(strstr(peer_expect_close(peer), "401 Unauthorized"));
    cr_expect_not(peer->reset);
}

Test(streams, a_small_body_after_an_early_reply_is_skipped_and_not_taken_for_a_request) {
    struct peer *peer = peer_ask(POST("/early", "Content-Length: 19"));
    peer_expect(peer, "401");
    peer_send(peer, "GET /x HTTP/1.1\r\n\r\n" GET("/echo"));
    peer_expect(peer, "GET /echo .");
    cr_expect_eq(rig.handled, 2);
}

Test(streams, a_client_that_leaves_is_noticed_while_its_handler_waits) {
    struct peer *closing = peer_ask(GET("/hold"));
    struct peer *half_closing = peer_ask(GET("/hold"));
    struct peer *uploading = peer_ask(POST("/hold", "Content-Length: 9") "half");
    TURN_UNTIL(rig.handled == 3);
    peer_close(closing);
    peer_close(uploading);
    cr_assert_eq(shutdown(half_closing->fd, SHUT_WR), 0);
    TURN_UNTIL(rig.aborted == 3);
    cr_expect_eq(rig.ended, 2, "half a body never ends");
}

Test(streams, a_client_that_leaves_is_noticed_behind_input_that_is_not_being_read) {
    struct peer *peer = peer_ask(GET("/hold"));
    peer_send_bytes(peer, zeros, 70 * KIB);
    peer_close(peer);
    TURN_UNTIL(rig.aborted);
    cr_expect_eq(rig.handled, 1);
}

Test(streams, closing_the_server_aborts_what_is_open) {
    struct peer *waiting = peer_ask(GET("/hold"));
    struct peer *idle = peer_ask(GET("/echo"));
    TURN_UNTIL(rig.ended == 2);
    http_close(rig.server);
    rig.server = NULL;
    cr_expect_eq(rig.aborted, 1);
    cr_expect_str_empty(peer_expect_close(waiting));
    cr_expect(strstr(peer_expect_close(idle), "GET /echo ."));
}
