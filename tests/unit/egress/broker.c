/* Credentials on the way out, and masking on the way back. */
#include "base/memory.h"
#include "scene.h"

#define GET "GET / HTTP/1.1\r\nHost: HERE\r\n"
#define SENT(fields) GET "Accept-Encoding: identity\r\n" fields "\r\n"
#define BEARER "Authorization: Bearer " SECRET "\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"

static struct party *client, *server;

SCENE_SUITE(broker);

static void ask(const char *request) {
    scene.secret = SECRET;
    intercept(&client, &server);
    party_say(client, request);
}

Test(broker, the_header_replaces_the_clients_and_cannot_be_dropped) {
    ask(GET "authorization: mine\r\nConnection: Authorization\r\nAccept-Encoding: gzip\r\n\r\n");
    party_hear(server, SENT(BEARER));
    expect_decisions("allowed HERE GET / +api\n");
}

Test(broker, the_closest_credential_sets_each_header) {
    scene_configure(LOOPBACK, true,
                    "any: {hosts: [localhost]}, git: {hosts: [\"HERE\"], basic_user: me}, "
                    "key: {hosts: [localhost], header: X-Key, value: \"<{secret}>\"}, "
                    "other: {hosts: [other.example, \"localhost:1\"], header: X-Other}");
    ask(GET "\r\n");
    party_hear(server,
               SENT("Authorization: Basic bWU6ZHVtbXktczNjcmV0Lys=\r\nX-Key: <" SECRET ">\r\n"));
    expect_decisions("allowed HERE GET / +git +key\n");
    party_say(server, "HTTP/1.1 204 OK\r\nEcho: bWU6ZHVtbXktczNjcmV0Lys=\r\n\r\n");
    party_hear(client, "HTTP/1.1 204 OK\r\nEcho: ************************\r\n\r\n");
}

Test(broker, a_name_goes_before_a_long_wildcard_and_that_before_a_short_one) {
    static const char *const hosts[][2] = { { "a.b.example", "exact" },
                                            { "c.b.example", "long" },
                                            { "c.example", "broad" } };
    scene.secret = SECRET;
    scene_configure(LOOPBACK, true,
                    "broad: {hosts: [\"*.example:443\"]}, long: {hosts: [\"*.b.example\"]}, "
                    "exact: {hosts: [a.b.example]}");
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        struct route route = { .secure = true };
        struct grant grant = { 0 };
        cr_assert_eq(place_parse(hosts[i][0], 443, &route.place, &(struct wb_error){ 0 }), 0);
        grant_init(&grant, scene.gate, &route);
        cr_assert_eq(grant.names.count, 1);
        cr_assert_str_eq(grant.names.items[0], hosts[i][1]);
        grant_done(&grant);
    }
}

Test(broker, an_echo_is_masked_in_every_part_of_a_reply) {
    ask(GET "\r\n");
    party_hear(server, SENT(BEARER));
    party_say(server, "HTTP/1.1 302 " SECRET "\r\nLocation: /?t=dummy-s3cret%2F%2B\r\n"
                      "Content-Encoding: made-up\r\nTransfer-Encoding: chunked\r\n\r\n"
                      "7\r\na dummy\r\n");
    party_hear(client, "HTTP/1.1 302 " STARS "\r\nLocation: /?t=****" STARS "\r\n"
                       "Content-Encoding: made-up\r\nTransfer-Encoding: chunked\r\n\r\n"
                       "2\r\na \r\n");
    party_say(server, "e\r\n-s3cret/+dummy\r\n");
    party_hear(client, "e\r\n" STARS "\r\n");
    party_say(server, "0\r\nEcho: " SECRET "\r\n\r\n");
    party_hear(client, "5\r\ndummy\r\n0\r\nEcho: " STARS "\r\n\r\n");
}

Test(broker, a_websocket_gets_the_credential_and_stays_masked) {
    ask(GET UPGRADE "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\nearly");
    party_hear(server, GET UPGRADE "Accept-Encoding: identity\r\n" BEARER "\r\n");
    party_say(server, "HTTP/1.1 101 Yes\r\n" UPGRADE "\r\n\x81\x0e" SECRET);
    party_hear(client, "HTTP/1.1 101 Yes\r\n" UPGRADE "\r\n\x81\x0e" STARS);
    party_hear(server, "early");
    party_close(server, false);
    party_hear_no_more(client);
}

Test(broker, plain_http_carries_no_credential_but_is_masked) {
    scene.secret = SECRET;
    client = client_new("localhost", scene.port);
    party_say(client, GET "\r\n");
    server = server_next(false);
    party_hear(server, SENT(""));
    party_say(server, "HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n" SECRET);
    party_hear(client, "HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n" STARS);
    expect_decisions("allowed HERE GET /\n");
}

Test(broker, a_server_that_is_not_verified_gets_nothing) {
    scene.secret = SECRET;
    scene_configure(LOOPBACK, false, API);
    client = client_new("", 0);
    party_say(client, "GET https://HERE/ HTTP/1.1\r\nHost: HERE\r\n\r\n");
    party_hear_no_more(server_next(true));
    party_hear_refusal(client, 502, "TLS with HERE");
    expect_decisions("failed HERE GET /\n");
}

Test(broker, trace_and_another_host_are_refused) {
    static const char *const requests[][2] = {
        { "TRACE / HTTP/1.1\r\nHost: HERE\r\n\r\n", "TRACE" },
        { "GET / HTTP/1.1\r\nHost: other.example\r\n\r\n", "other.example" },
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        ask(requests[i][0]);
        party_hear_refusal(client, 403, requests[i][1]);
        party_hear_no_more(server);
    }
}

Test(broker, rules_alone_have_tls_read_and_change_no_header) {
    scene_allow("[{\"host\": \"HERE\", \"paths\": [\"/\"]}]", NULL);
    intercept(&client, &server);
    party_say(client, GET "Authorization: mine\r\nAccept-Encoding: gzip\r\n\r\n");
    party_hear(server, GET "Authorization: mine\r\nAccept-Encoding: gzip\r\n\r\n");
}

Test(broker, a_rotation_spares_a_stream_and_a_withdrawal_cuts_it) {
    ask(GET "\r\n" GET "\r\n");
    party_hear(server, SENT(BEARER));
    scene.secret = "dummy-rotated";
    gate_review(scene.gate);
    party_say(server, CHUNKED "e\r\n" SECRET "\r\n0\r\n\r\n");
    party_hear(client, CHUNKED "e\r\n" STARS "\r\n0\r\n\r\n");
    party_hear(server, SENT("Authorization: Bearer dummy-rotated\r\n"));
    scene.secret = NULL;
    gate_review(scene.gate);
    party_hear_no_more(client);
    party_hear_no_more(server);
}
