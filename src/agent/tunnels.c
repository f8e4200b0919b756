#include "agent/tunnels.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/poller.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "wire/message.h"
#include "wire/tunnel.h"

/* No client is read while this much waits for the owner, so other answers queue behind little. */
#define BUSY_OUTBOX (512 * KIB)
/* To close a socket that still gets input would reset it, and the client could lose its answer. */
#define LINGER_MS (2 * SECOND_MS)
#define SOCKET_BUFFER (256 * 1024) /* each way; the kernel would let it grow to megabytes */

struct tunnel {
    struct port port; /* closed when MSG_CLOSE is sent */
    struct flow flow;
    struct buffer unwritten;
    bool read_all, wrote_all;
    bool end_heard, close_heard;
    uint64_t linger_until_ms;
};

static struct tunnel *slots[TUNNEL_SLOTS];
static size_t open_count, dialled_count, growth;

size_t tunnels_count(void) {
    return open_count;
}

bool tunnels_have_room(void) {
    return open_count - dialled_count < TUNNEL_MAX_OPEN;
}

int tunnels_check_room_to_dial(struct wb_error *err) {
    if (dialled_count < TUNNEL_MAX_OPEN)
        return 0;
    return wb_fail(err, WB_THROTTLED, "the session's ports already have %d connections",
                   TUNNEL_MAX_OPEN);
}

int tunnel_prepare(int socket) {
    const int on = 1, size = SOCKET_BUFFER;
    const struct linger reset = { .l_onoff = 1 };
    if (setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof size) < 0 ||
        setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &size, sizeof size) < 0 ||
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0)
        return -1;
    return setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

/* Takes the first free slot from this one on, and gives its channel. */
static uint32_t tunnel_new(int socket, uint32_t slot) {
    while (slots[slot])
        slot++;
    slots[slot] = NEW(struct tunnel);
    *slots[slot] = (struct tunnel){ .port.fd = socket,
                                    .flow = flow_begin(TUNNEL_FIRST_CHANNEL + slot, &growth),
                                    .linger_until_ms = NEVER };
    open_count++;
    return TUNNEL_FIRST_CHANNEL + slot;
}

void tunnel_open(struct buffer *out, int socket, const char *host, uint16_t port) {
    size_t begun = frame_begin(out, tunnel_new(socket, 0), MSG_TUNNEL);
    put_string(out, host);
    put_number(out, port, 2);
    frame_end(out, begun);
}

uint32_t tunnel_open_dialled(int socket) {
    dialled_count++;
    return tunnel_new(socket, TUNNEL_MAX_OPEN);
}

static void tunnel_free(struct tunnel *tunnel) {
    slots[tunnel->flow.channel - TUNNEL_FIRST_CHANNEL] = NULL;
    open_count--;
    dialled_count -= tunnel->flow.channel >= TUNNEL_FIRST_CHANNEL + TUNNEL_MAX_OPEN;
    flow_end(&tunnel->flow);
    fd_release(&tunnel->port.fd);
    buffer_done(&tunnel->unwritten);
    free(tunnel);
}

void tunnels_close(void) {
    for (size_t i = 0; i < TUNNEL_SLOTS; i++)
        if (slots[i])
            tunnel_free(slots[i]);
}

static void hang_up(struct buffer *out, struct tunnel *tunnel, bool cut) {
    if (tunnel->port.fd < 0)
        return;
    if (!cut)
        (void)setsockopt(tunnel->port.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 },
                         sizeof(struct linger));
    fd_release(&tunnel->port.fd);
    buffer_done(&tunnel->unwritten);
    frame_put_number(out, tunnel->flow.channel, MSG_CLOSE, cut);
}

/* Returns how many bytes the client's socket took. A failure closes it. */
static size_t write_some(struct buffer *out, struct tunnel *tunnel, const char *bytes,
                         size_t size) {
    ssize_t sent = write(tunnel->port.fd, bytes, size);
    if (sent < 0 && errno != EAGAIN)
        hang_up(out, tunnel, true);
    if (sent < 0)
        return 0;
    (void)flow_take(&tunnel->flow, (size_t)sent, out);
    return (size_t)sent;
}

static bool hear_data(struct buffer *out, struct tunnel *tunnel, const struct reader *in) {
    if (!flow_hear_data(&tunnel->flow, in))
        return false;
    size_t sent = 0;
    if (tunnel->port.fd >= 0 && tunnel->unwritten.size == 0)
        sent = write_some(out, tunnel, in->at, in->left);
    if (tunnel->port.fd >= 0)
        buffer_append(&tunnel->unwritten, in->at + sent, in->left - sent);
    return true;
}

static bool hear(struct buffer *out, struct tunnel *tunnel, struct frame *frame) {
    switch (frame->type) {
    case MSG_DATA:
        return hear_data(out, tunnel, &frame->payload);
    case MSG_CREDIT:
        return flow_hear_credit(&tunnel->flow, &frame->payload);
    case MSG_END:
        tunnel->end_heard = true;
        return true;
    case MSG_CLOSE:
        tunnel->end_heard = tunnel->close_heard = true;
        if (get_number(&frame->payload, 8))
            hang_up(out, tunnel, true);
        return true;
    default:
        return false;
    }
}

void tunnel_receive(struct buffer *out, struct frame *frame) {
    uint32_t slot = frame->channel - TUNNEL_FIRST_CHANNEL;
    if (slot >= TUNNEL_SLOTS || !slots[slot] || !hear(out, slots[slot], frame))
        frame->payload.failed = true;
}

static bool may_read(const struct buffer *out, const struct tunnel *tunnel) {
    return !tunnel->read_all &&
           (tunnel->close_heard || (tunnel->flow.credit > 0 && out->size < BUSY_OUTBOX));
}

/* With no event asked for, poll still tells of a reset. But once both sides have ended it would
 * tell of that for ever. */
void tunnels_watch(const struct buffer *out) {
    for (size_t i = 0; open_count > 0 && i < TUNNEL_SLOTS; i++) {
        struct tunnel *tunnel = slots[i];
        if (!tunnel)
            continue;
        int events = (may_read(out, tunnel) ? POLLIN : 0) | (tunnel->unwritten.size ? POLLOUT : 0);
        tunnel->port.ready = false;
        if (events || !tunnel->wrote_all)
            poller_watch(&tunnel->port, (short)events);
        poller_wake_at(tunnel->linger_until_ms);
    }
}

/* Reads straight into a frame, which is taken back if it has nothing for the owner. */
static void read_some(struct buffer *out, struct tunnel *tunnel) {
    size_t most = MIN(tunnel->close_heard ? SIZE_MAX : tunnel->flow.credit, FRAME_MAX_TO_DAEMON);
    size_t begun = frame_begin(out, tunnel->flow.channel, MSG_DATA);
    ssize_t got = read(tunnel->port.fd, buffer_reserve(out, most), most);
    if (got > 0 && !tunnel->close_heard) {
        buffer_commit(out, (size_t)got);
        frame_end(out, begun);
        tunnel->flow.credit -= (size_t)got;
        return;
    }
    frame_undo(out, begun);
    if (got < 0 && errno != EAGAIN)
        hang_up(out, tunnel, true);
    tunnel->read_all = got == 0;
    if (tunnel->read_all)
        frame_put_number(out, tunnel->flow.channel, MSG_END, 0);
}

static bool has_failed(int socket) {
    int error = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
    return error != 0;
}

static void exchange(struct buffer *out, struct tunnel *tunnel) {
    struct buffer *unwritten = &tunnel->unwritten;
    bool reads = may_read(out, tunnel);
    if (unwritten->size > 0)
        buffer_consume(unwritten, write_some(out, tunnel, unwritten->data, unwritten->size));
    else if (!reads && has_failed(tunnel->port.fd))
        hang_up(out, tunnel, true);
    if (unwritten->size == 0)
        buffer_done(unwritten);
    if (reads && tunnel->port.fd >= 0)
        read_some(out, tunnel);
}

static void wind_down(struct buffer *out, struct tunnel *tunnel) {
    if (!tunnel->wrote_all)
        (void)shutdown(tunnel->port.fd, SHUT_WR);
    tunnel->wrote_all = true;
    if (!tunnel->close_heard)
        return;
    uint64_t now_ms = clock_steady_ms();
    tunnel->linger_until_ms = MIN(tunnel->linger_until_ms, now_ms + LINGER_MS);
    if (tunnel->read_all || now_ms >= tunnel->linger_until_ms)
        hang_up(out, tunnel, false);
}

static void advance(struct buffer *out, struct tunnel *tunnel) {
    if (tunnel->port.fd >= 0 && tunnel->port.ready)
        exchange(out, tunnel);
    if (tunnel->port.fd >= 0 && tunnel->end_heard && tunnel->unwritten.size == 0)
        wind_down(out, tunnel);
    if (tunnel->port.fd < 0 && tunnel->close_heard)
        tunnel_free(tunnel);
}

/* The next round starts after the tunnel that filled the outbox, so that each gets its turn. */
void tunnels_advance(struct buffer *out) {
    static size_t first;
    for (size_t i = first, end = first + TUNNEL_SLOTS; open_count > 0 && i < end; i++) {
        struct tunnel *tunnel = slots[i % TUNNEL_SLOTS];
        if (!tunnel)
            continue;
        bool had_room = out->size < BUSY_OUTBOX;
        advance(out, tunnel);
        if (had_room && out->size >= BUSY_OUTBOX)
            first = (i + 1) % TUNNEL_SLOTS;
    }
}
