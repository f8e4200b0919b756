/* Requests that the proxy reads. */
#include "base/memory.h"
#include "scene.h"

#define ASK(method, rest) method " http://HERE/ HTTP/1.1\r\nHost: HERE\r\n" rest
#define ASKED(method, rest) method " / HTTP/1.1\r\nHost: HERE\r\n" rest
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static struct party *client, *server;

SCENE_SUITE(relay);

static void ask(const char *request) {
    client = client_new("", 0);
    party_say(client, request);
    server = server_next(false);
    (void)party_hear_head(server);
}

static void pass(struct party *from, struct party *to, const char *text) {
    party_say(from, text);
    party_hear(to, text);
}

Test(relay, each_request_is_judged_anew_and_goes_to_its_own_host) {
    scene_allow("[\"HERE\", {\"host\": \"127.0.0.1:PORT\", \"paths\": [\"/v1\"]}]", NULL);
    ask(ASK("GET", "\r\n") ASK("DELETE", "\r\n"));
    pass(server, client, OK);
    party_hear(server, ASKED("DELETE", "\r\n"));
    pass(server, client, OK);

    party_say(client,
              "GET http://127.0.0.1:PORT/v1?key=x HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\n\r\n");
    party_hear_no_more(server);
    server = server_next(false);
    party_hear(server, "GET /v1?key=x HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\n\r\n");
    pass(server, client, OK);

    party_say(client,
              "GET http://127.0.0.1:PORT/v2?key=x HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\n\r\n");
    party_hear_refusal(client, 403, "for GET /v2: add it to methods and paths in templates.coder");
    party_hear_no_more(server);
    expect_decisions("allowed HERE GET /\nallowed HERE DELETE /\n"
                     "allowed 127.0.0.1:PORT GET /v1\ndenied 127.0.0.1:PORT GET /v2\n");
}

Test(relay, a_header_that_overrides_the_method_or_the_path_is_judged_too) {
#define POST(fields) "POST http://HERE/v1 HTTP/1.1\r\nHost: HERE\r\n" fields "\r\n\r\n"
    static const char *const rows[][2] = {
        { POST("X-HTTP-Method-Override: DELETE"),
          "for DELETE /v1: add it to methods and paths in the session's" },
        { POST("x_http_method_override: DELETE"), "for DELETE /v1:" },
        { POST("X-Original-URL: /admin?key=x"), "for POST /admin:" },
        { POST("X-Rewrite-URL: /v1/../admin"), "for POST /v1/../admin:" },
        { POST("X-Rewrite-URL:"), "for POST :" },
        { POST("X-Original-URL: /admin\r\nX-Rewrite-URL: /v1"), "in two ways" },
    };
    scene_allow("[\"HERE\"]",
                "[{\"host\": \"HERE\", \"methods\": [\"POST\", \"PUT\"], \"paths\": [\"/v1\"]}]");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        client = client_new("", 0);
        party_say(client, rows[i][0]);
        party_hear_refusal(client, 403, rows[i][1]);
    }
    ask(POST("X-HTTP-Method: PUT\r\nX-Original-URL: /v1/a"));
}

Test(relay, bodies_and_interim_replies_are_passed_as_they_come) {
    ask(ASK("PUT", "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"));
    pass(server, client, "HTTP/1.1 100 Continue\r\n\r\n");
    pass(client, server, "3\r\none\r\n");
    pass(client, server, "0\r\nSum: 3\r\n\r\n");
    pass(server, client, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" CHUNKED);
    pass(server, client, "5\r\nevent\r\n");
    pass(server, client, "0\r\nSum: 5\r\n\r\n");
    expect_decisions("allowed HERE PUT /\n");
}

Test(relay, a_reply_that_has_no_body_ends_with_its_head) {
    ask(ASK("HEAD", "\r\n") ASK("GET", "\r\n") ASK("GET", "\r\n") ASK("GET", "\r\n"));
    pass(server, client, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    party_hear(server, ASKED("GET", "\r\n"));
    pass(server, client, "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n");
    party_hear(server, ASKED("GET", "\r\n"));
    pass(server, client, "HTTP/1.1 204 No Content\r\n\r\n");
    party_hear(server, ASKED("GET", "\r\n"));
}

Test(relay, a_reply_may_last_as_long_as_its_connection) {
    ask(ASK("GET", "\r\n"));
    party_say(server, "HTTP/1.0 200 OK\r\n\r\nall");
    party_close(server, false);
    party_hear(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nall");
    party_hear_no_more(client);
}

Test(relay, an_old_client_gets_neither_chunks_nor_interim_replies) {
    ask("GET http://HERE HTTP/1.0\r\n\r\n");
    party_say(server, "HTTP/1.1 100 Continue\r\n\r\n" CHUNKED "3\r\nall\r\n0\r\n\r\n");
    party_hear(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nall");
    party_hear_no_more(client);
}

Test(relay, half_a_message_is_never_made_whole) {
    ask(ASK("GET", "\r\n"));
    pass(server, client, CHUNKED "4\r\nhalf\r\n");
    party_close(server, false);
    party_hear_no_more(client);
    expect_decisions("allowed HERE GET /\nfailed HERE GET /\n");

    ask(ASK("PUT", "Transfer-Encoding: chunked\r\n\r\n"));
    pass(client, server, "4\r\nhalf\r\n");
    party_close(client, false);
    party_hear_no_more(server);
}

Test(relay, a_malformed_reply_is_a_502) {
    static const char *const replies[] = {
        "SSH-2.0-test\r\n",
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        ask(ASK("GET", "\r\n"));
        party_say(server, replies[i]);
        party_hear_refusal(client, 502, "malformed reply from HERE");
    }
}

Test(relay, what_a_server_says_past_its_reply_answers_no_other_request) {
    ask(ASK("GET", "\r\n") ASK("GET", "\r\n"));
    party_say(server, OK "HTTP/1.1 418 Extra\r\n\r\n");
    party_hear(client, OK);
    server = server_next(false);
    party_hear(server, ASKED("GET", "\r\n"));
    pass(server, client, OK);
}

Test(relay, an_early_reply_arrives_and_the_upload_goes_on) {
    ask(ASK("PUT", "Content-Length: 4\r\n\r\n"));
    party_say(server, OK);
    party_hear(client, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
    pass(client, server, "late");
}

Test(relay, a_client_that_has_ended_still_gets_its_reply) {
    ask(ASK("GET", "\r\n"));
    stream_end(client->stream);
    UNTIL(server->ended);
    pass(server, client, OK);
    party_hear_no_more(client);
}

Test(relay, only_a_harmless_request_is_repeated_when_a_kept_connection_closes) {
    ask(ASK("GET", "\r\n") ASK("GET", "\r\n") ASK("POST", "\r\n"));
    pass(server, client, OK);
    party_hear(server, ASKED("GET", "\r\n"));
    party_close(server, false);

    server = server_next(false);
    party_hear(server, ASKED("GET", "\r\n"));
    pass(server, client, OK);
    party_hear(server, ASKED("POST", "\r\n"));
    party_close(server, false);
    party_hear_refusal(client, 502, "HERE closed the connection");
    expect_decisions(
        "allowed HERE GET /\nallowed HERE GET /\nallowed HERE POST /\nfailed HERE POST /\n");
}

Test(relay, a_connection_that_the_server_closed_while_idle_is_replaced) {
    ask(ASK("GET", "\r\n"));
    pass(server, client, OK);
    stream_end(server->stream);
    party_hear_no_more(server);
    party_say(client, ASK("POST", "Content-Length: 1\r\n\r\nx"));
    party_hear(server_next(false), ASKED("POST", "Content-Length: 1\r\n\r\nx"));
}

Test(relay, a_connection_that_idles_between_requests_is_closed) {
    scene.egress->limits.idle_ms = 1;
    ask(ASK("GET", "\r\n"));
    pass(server, client, OK);
    UNTIL(client->ended && server->ended);
}

Test(relay, a_slow_reader_holds_the_writer_back_in_either_direction) {
    ask(ASK("PUT", "Content-Length: 99999999999\r\n\r\n"));
    expect_backpressure(client, server);
    party_say(server, "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n");
    (void)party_hear_head(client);
    expect_backpressure(server, client);
}

Test(relay, a_review_cuts_a_request_that_is_no_longer_allowed) {
    ask(ASK("GET", "\r\n"));
    pass(server, client, CHUNKED);
    scene_allow("[{\"host\": \"HERE\", \"methods\": [\"GET\"]}]", NULL);
    pass(server, client, "1\r\na\r\n");
    scene_allow("[{\"host\": \"HERE\", \"methods\": [\"PUT\"]}]", NULL);
    party_hear_no_more(client);
    party_hear_no_more(server);
}
