/* tcp.c: drives the socket itself, since a libuv stream would raise SIGPIPE, and could not cancel a
 * write or say whether input is left behind an error. */
#include "net/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/timer.h"

#define READ_SIZE (256 * KIB)
#define HIGH_WATER (256 * KIB)
#define FLUSH_MS (30 * SECOND_MS) /* for the kernel to take what a closed stream still holds */
#define LINGER_MS (2 * SECOND_MS) /* after that, for the peer to finish */
#define MAX_CLOSING 1024
#define KEEPALIVE_IDLE_SECONDS 60
#define KEEPALIVE_INTERVAL_SECONDS 10

enum tcp_state {
    STATE_OPEN,
    STATE_BROKEN,  /* and the owner knows */
    STATE_CLOSING, /* input is discarded, since closing on it would reset the output away */
    STATE_CLOSED,  /* only its memory is left */
};

struct tcp {
    struct stream stream;
    int socket;
    uv_poll_t poll;
    int polled; /* the events that it is started for */
    struct timer *timer;
    enum tcp_state state;
    struct buffer unsent;
    int failure; /* the first errno */
    bool paused, awaits_drain;
    bool ending, sent_end, heard_end;
    struct tcp *prev, *next; /* while closing */
};

static _Thread_local struct tcp *closing;
static _Thread_local size_t closing_count;

static struct tcp *tcp_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct tcp, stream);
}

static void on_closed(uv_handle_t *poll) {
    struct tcp *tcp = poll->data;
    buffer_done(&tcp->unsent);
    free(tcp);
}

static void release(struct tcp *tcp, bool cut) {
    static const struct linger reset = { .l_onoff = 1 };
    if (tcp->state == STATE_CLOSING) {
        DL_DELETE(closing, tcp);
        closing_count--;
    }
    tcp->state = STATE_CLOSED;
    if (cut || tcp->unsent.size > 0)
        (void)setsockopt(tcp->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    timer_free(tcp->timer);
    uv_close((uv_handle_t *)&tcp->poll, on_closed);
    (void)close(tcp->socket);
}

static void fail(struct tcp *tcp, int cause) {
    if (tcp->failure || cause == 0 || cause == EAGAIN || cause == EINTR)
        return;
    tcp->failure = cause;
    buffer_done(&tcp->unsent);
}

/* Returns how many bytes the socket took. */
static size_t transmit(struct tcp *tcp, const void *bytes, size_t size) {
    ssize_t sent = send(tcp->socket, bytes, size, MSG_NOSIGNAL);
    if (sent < 0)
        fail(tcp, errno);
    return sent < 0 ? 0 : (size_t)sent;
}

static void flush(struct tcp *tcp) {
    if (tcp->unsent.size > 0)
        buffer_consume(&tcp->unsent, transmit(tcp, tcp->unsent.data, tcp->unsent.size));
    if (tcp->unsent.size > 0)
        return;
    buffer_done(&tcp->unsent);
    if (!tcp->ending || tcp->sent_end)
        return;
    tcp->sent_end = true;
    (void)shutdown(tcp->socket, SHUT_WR);
    if (tcp->state == STATE_CLOSING)
        timer_set(tcp->timer, LINGER_MS);
}

static bool is_reading(const struct tcp *tcp) {
    return !tcp->heard_end && (tcp->state == STATE_CLOSING || !tcp->paused);
}

static void receive(struct tcp *tcp) {
    char bytes[READ_SIZE];
    ssize_t size = recv(tcp->socket, bytes, sizeof bytes, 0);
    if (size < 0)
        fail(tcp, errno);
    tcp->heard_end = size == 0;
    if (tcp->state != STATE_OPEN)
        return;
    /* Once its error is taken, a reset reads as an end. EPIPE is one that followed a real end. */
    if (size > 0)
        tcp->stream.events->data(tcp->stream.data, bytes, (size_t)size);
    else if (size == 0 && (!tcp->failure || tcp->failure == EPIPE))
        tcp->stream.events->end(tcp->stream.data);
}

static bool has_input(const struct tcp *tcp) {
    int size = 0;
    return ioctl(tcp->socket, FIONREAD, &size) == 0 && size > 0;
}

/* A server that refuses an upload replies and resets, so what has arrived goes before the error. */
static bool is_broken(const struct tcp *tcp) {
    return tcp->failure && !has_input(tcp) && !(tcp->failure == EPIPE && is_reading(tcp));
}

static void report(struct tcp *tcp) {
    if (is_broken(tcp)) {
        struct wb_error why;
        (void)wb_fail(&why, WB_UPSTREAM, "the connection broke: %s", strerror(tcp->failure));
        tcp->state = STATE_BROKEN;
        tcp->stream.events->broken(tcp->stream.data, &why);
    } else if (tcp->awaits_drain && tcp->unsent.size < HIGH_WATER / 2) {
        tcp->awaits_drain = false;
        tcp->stream.events->drained(tcp->stream.data);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void repoll(struct tcp *tcp) {
    if (tcp->state == STATE_CLOSED)
        return;
    int wanted = (is_reading(tcp) ? UV_READABLE : 0) | (tcp->unsent.size > 0 ? UV_WRITABLE : 0);
    if (tcp->state == STATE_BROKEN)
        wanted = 0;
    if (wanted != tcp->polled)
        (void)uv_poll_start(&tcp->poll, wanted, on_poll);
    tcp->polled = wanted;
}

/* The one place where events begin. */
static void advance(struct tcp *tcp, int events) {
    if (events & UV_WRITABLE)
        flush(tcp);
    if (events & UV_READABLE && is_reading(tcp))
        receive(tcp);
    if (tcp->state == STATE_OPEN && tcp->stream.events)
        report(tcp);
    if (tcp->state == STATE_CLOSING && (tcp->failure || (tcp->sent_end && tcp->heard_end)))
        release(tcp, false);
    repoll(tcp);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct tcp *tcp = poll->data;
    if (status < 0) { /* libuv has stopped polling, and does not say why */
        int cause = 0;
        (void)getsockopt(tcp->socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof cause });
        fail(tcp, cause);
        tcp->polled = 0;
    }
    advance(tcp, events);
}

static void on_timer(void *data) {
    struct tcp *tcp = data;
    if (tcp->state == STATE_CLOSING)
        release(tcp, false);
    else
        advance(tcp, 0);
}

/* After an owner's call: what it leads to is raised from the loop. */
static void settle(struct tcp *tcp) {
    if (tcp->failure && tcp->state == STATE_OPEN)
        timer_set(tcp->timer, 0);
    repoll(tcp);
}

static bool tcp_write(struct stream *stream, const void *bytes, size_t size) {
    struct tcp *tcp = tcp_of(stream);
    if (tcp->failure || tcp->ending || size == 0)
        return true;
    size_t sent = tcp->unsent.size > 0 ? 0 : transmit(tcp, bytes, size);
    if (!tcp->failure)
        buffer_append(&tcp->unsent, (const char *)bytes + sent, size - sent);
    tcp->awaits_drain |= tcp->unsent.size >= HIGH_WATER;
    settle(tcp);
    return !tcp->awaits_drain;
}

static void tcp_pause(struct stream *stream, bool paused) {
    tcp_of(stream)->paused = paused;
    settle(tcp_of(stream));
}

static void tcp_end(struct stream *stream) {
    struct tcp *tcp = tcp_of(stream);
    tcp->ending = true;
    if (tcp->unsent.size == 0)
        flush(tcp);
}

static void tcp_close(struct stream *stream, bool cut) {
    struct tcp *tcp = tcp_of(stream);
    if (cut || tcp->failure) {
        release(tcp, cut);
        return;
    }
    if (closing_count == MAX_CLOSING)
        release(closing, false);
    DL_APPEND(closing, tcp);
    closing_count++;
    tcp->state = STATE_CLOSING;
    tcp->ending = true;
    timer_set(tcp->timer, tcp->sent_end ? LINGER_MS : FLUSH_MS);
    advance(tcp, UV_WRITABLE);
}

void tcp_abandon_closed(void) {
    while (closing)
        release(closing, false);
}

static void set_option(int socket, int level, int name, int value) {
    (void)setsockopt(socket, level, name, &value, sizeof value);
}

struct stream *tcp_adopt(uv_loop_t *loop, int socket) {
    static const struct stream_vtable vtable = {
        .write = tcp_write, .pause = tcp_pause, .end = tcp_end, .close = tcp_close
    };
    struct tcp *tcp = NEW(struct tcp);
    *tcp = (struct tcp){ .stream.vtable = &vtable, .socket = socket, .paused = true };
    if (uv_poll_init_socket(loop, &tcp->poll, socket) < 0) /* which makes it non-blocking */
        abort();
    tcp->poll.data = tcp;
    tcp->timer = timer_new(loop, on_timer, tcp);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    return &tcp->stream;
}
