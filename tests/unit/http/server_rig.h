/* server_rig.h: a server and its clients on one thread, talking over loopback.
 *
 *     /echo   replies, once the body has ended, with "METHOD PATH", each parameter in brackets, the
 *             X-Note header in angles, a space and the body
 *     /early  replies 401 at once
 *     /hold   leaves the request in `rig.held`, for the test to answer */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "http/server.h"

#define SOON_MS 50 /* for a timeout that a test waits out */
#define GET(path) "GET " path " HTTP/1.1\r\nHost: test\r\n\r\n"
#define POST(path, headers) "POST " path " HTTP/1.1\r\nHost: test\r\n" headers "\r\n\r\n"
#define TURN_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    rig_turn()

struct peer {
    int fd;
    struct buffer received;
    bool closed, reset;
};

extern struct server_rig {
    uv_loop_t loop;
    struct http_server *server;
    struct http_request *held;
    struct buffer body; /* of the latest request */
    unsigned handled, ended, drained, aborted;
} rig;

void rig_open(struct http_options options);
/* Closes the peers and the server, and fails unless that leaves the loop empty. */
void rig_close(void);
/* Runs the loop once. */
void rig_turn(void);
/* Runs it for so long, to show that something does not happen. */
void rig_outlast(uint64_t ms);

struct peer *peer_connect(void);
void peer_close(struct peer *peer);
/* Sends what the socket takes now, and says how much that was. */
size_t peer_offer(struct peer *peer, const void *bytes, size_t size);
void peer_send_bytes(struct peer *peer, const void *bytes, size_t size);
void peer_send(struct peer *peer, const char *text);
/* Connects and sends. */
struct peer *peer_ask(const char *text);
/* Reads once, at most so much, and turns the loop. */
void peer_receive(struct peer *peer, size_t most);
/* Waits for the text, and returns all up to its end. That lasts until the next call. */
const char *peer_expect(struct peer *peer, const char *text);
/* Waits for the end of the connection, and returns what had not been expected before. */
const char *peer_expect_close(struct peer *peer);
