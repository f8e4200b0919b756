#include "server_rig.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "loop/timer.h"

struct server_rig rig;
static struct timer *tick; /* the peers' sockets are not on the loop, so nothing else may wake it */
static struct peer peers[32];
static size_t peer_count;

static void on_body(void *request, const char *bytes, size_t size) {
    (void)request;
    buffer_append(&rig.body, bytes, size);
}

static void echo(struct http_request *request) {
    struct buffer text = { 0 };
    buffer_printf(&text, "%s %s", http_method(request), http_path(request));
    for (const struct http_parameter *each = http_parameters(request); each->name; each++)
        buffer_printf(&text, "[%s=%s]", each->name, each->value);
    if (http_header(request, "X-Note"))
        buffer_printf(&text, "<%s>", http_header(request, "X-Note"));
    buffer_printf(&text, " %s.", buffer_text(&rig.body));
    http_reply(request, 200, "text/plain", &text);
}

static void on_end(void *request) {
    rig.ended++;
    if (!text_equal(http_path(request), "/hold"))
        echo(request);
}

static void on_drained(void *request) {
    (void)request;
    rig.drained++;
}

static void on_aborted(void *request) {
    (void)request;
    rig.aborted++;
}

static void handle(struct http_request *request, void *unused) {
    static const struct http_events events = { on_body, on_end, on_drained, on_aborted };
    (void)unused;
    rig.handled++;
    buffer_done(&rig.body);
    if (text_equal(http_path(request), "/early")) {
        http_reply(request, 401, NULL, NULL);
        return;
    }
    if (text_equal(http_path(request), "/hold"))
        rig.held = request;
    if (http_query(request, "paused"))
        http_pause(request, true);
    http_watch(request, &events, request);
}

static void on_tick(void *unused) {
    (void)unused;
    uv_stop(&rig.loop);
}

void rig_open(struct http_options options) {
    struct wb_error err = { 0 };
    (void)signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(uv_loop_init(&rig.loop), 0);
    tick = timer_new(&rig.loop, on_tick, NULL);
    options.address = "127.0.0.1:0";
    options.handle = handle;
    rig.server = http_listen(&rig.loop, &options, &err);
    cr_assert(rig.server, "%s", err.message);
}

void rig_close(void) {
    for (size_t i = 0; i < peer_count; i++) {
        peer_close(&peers[i]);
        buffer_done(&peers[i].received);
    }
    if (rig.server)
        http_close(rig.server);
    timer_free(tick);
    buffer_done(&rig.body);
    (void)uv_run(&rig.loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(&rig.loop), 0);
}

void rig_turn(void) {
    timer_set(tick, 1);
    (void)uv_run(&rig.loop, UV_RUN_ONCE);
}

void rig_outlast(uint64_t ms) {
    uint64_t end = uv_now(&rig.loop) + ms;
    TURN_UNTIL(uv_now(&rig.loop) > end);
}

struct peer *peer_connect(void) {
    struct sockaddr_in address;
    long port = strtol(strrchr(http_address(rig.server), ':') + 1, NULL, 10);
    cr_assert(uv_ip4_addr("127.0.0.1", (int)port, &address) == 0 && peer_count < COUNT_OF(peers));
    struct peer *peer = &peers[peer_count++];
    int on = 1;
    peer->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), 0);
    cr_assert_eq(connect(peer->fd, (struct sockaddr *)&address, sizeof address), 0);
    return peer;
}

void peer_close(struct peer *peer) {
    fd_release(&peer->fd);
}

size_t peer_offer(struct peer *peer, const void *bytes, size_t size) {
    ssize_t sent = send(peer->fd, bytes, size, MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN)
        cr_assert_fail("send: %s", strerror(errno));
    rig_turn();
    return sent < 0 ? 0 : (size_t)sent;
}

void peer_send_bytes(struct peer *peer, const void *bytes, size_t size) {
    for (size_t sent = 0; sent < size;)
        sent += peer_offer(peer, (const char *)bytes + sent, size - sent);
}

void peer_send(struct peer *peer, const char *text) {
    peer_send_bytes(peer, text, strlen(text));
}

struct peer *peer_ask(const char *text) {
    struct peer *peer = peer_connect();
    peer_send(peer, text);
    return peer;
}

void peer_receive(struct peer *peer, size_t most) {
    ssize_t got = recv(peer->fd, buffer_reserve(&peer->received, most), most, MSG_DONTWAIT);
    peer->reset |= got < 0 && errno == ECONNRESET;
    peer->closed |= got == 0 || peer->reset;
    buffer_commit(&peer->received, got > 0 ? (size_t)got : 0);
    rig_turn();
}

const char *peer_expect(struct peer *peer, const char *text) {
    static struct buffer passed;
    const char *found;
    while (!(found = strstr(buffer_text(&peer->received), text))) {
        if (peer->closed)
            cr_assert_fail("no \"%s\" in \"%.500s\"", text, buffer_text(&peer->received));
        peer_receive(peer, 1024 * 1024);
    }
    size_t size = (size_t)(found - peer->received.data) + strlen(text);
    buffer_done(&passed);
    buffer_append(&passed, peer->received.data, size);
    buffer_consume(&peer->received, size);
    return passed.data;
}

const char *peer_expect_close(struct peer *peer) {
    while (!peer->closed)
        peer_receive(peer, 1024 * 1024);
    return buffer_text(&peer->received);
}
