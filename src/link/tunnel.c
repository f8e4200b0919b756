/* A tunnel as a stream. Calls from its holder only send. Whatever tells the holder something, or
 * frees the tunnel, starts from the loop. */
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "link/private.h"
#include "loop/timer.h"
#include "loop/work.h"
#include "wire/pace.h"
#include "wire/tunnel.h"

#define MAX_DATA (256 * KIB)
#define LINGER_MS (5 * MINUTE_MS) /* for a client to take what a closed stream still holds */

struct tunnel {
    struct stream stream;
    uv_loop_t *loop;
    struct link *link; /* NULL once both ends have closed the channel, or the link has gone */
    struct flow flow;
    struct buffer unread, unsent;
    struct timer *linger;

    bool paused, wants_drained, end_due, closed; /* by the holder */
    bool end_told, break_told;                   /* to the holder */
    bool end_heard, close_heard;                 /* from the agent */
    bool end_sent, close_sent;                   /* to the agent */
    bool wake_due;
    struct tunnel *prev, *next; /* prev is NULL unless it waits for room on the link */
};

struct tunnels {
    struct tunnel *slots[TUNNEL_SLOTS];
    struct tunnel *waiting;
    size_t growth;
    struct pace opens; /* at a pace of 0 until link_gate */
};

static void wake_soon(struct tunnel *tunnel);

static void stop_waiting(struct tunnel *tunnel) {
    if (tunnel->prev)
        DL_DELETE(tunnel->link->tunnels->waiting, tunnel);
    tunnel->prev = NULL;
}

static void detach(struct tunnel *tunnel) {
    stop_waiting(tunnel);
    flow_end(&tunnel->flow);
    tunnel->link->tunnels->slots[tunnel->flow.channel - TUNNEL_FIRST_CHANNEL] = NULL;
    tunnel->link = NULL;
    wake_soon(tunnel);
}

static bool is_broken(const struct tunnel *tunnel) {
    return !tunnel->link || tunnel->close_heard;
}

static void say(const struct tunnel *tunnel, enum message_type type, uint64_t number) {
    frame_put_number(&tunnel->link->out, tunnel->flow.channel, type, number);
    link_flush_soon(tunnel->link);
}

static void send_close(struct tunnel *tunnel, bool cut) {
    buffer_done(&tunnel->unsent);
    if (!tunnel->link)
        return;
    if (!tunnel->close_sent)
        say(tunnel, MSG_CLOSE, cut);
    tunnel->close_sent = true;
    if (tunnel->close_heard)
        detach(tunnel);
}

/* Returns how many bytes the credit, and the room on the link, let through. */
static size_t send_data(struct tunnel *tunnel, const char *bytes, size_t size) {
    size_t sent = 0;
    for (size_t part; (part = MIN(MIN(size - sent, MAX_DATA), tunnel->flow.credit)) > 0;) {
        if (!link_has_room(tunnel->link)) {
            if (!tunnel->prev)
                DL_APPEND(tunnel->link->tunnels->waiting, tunnel);
            break;
        }
        link_send_data(tunnel->link, tunnel->flow.channel, bytes + sent, part);
        tunnel->flow.credit -= part;
        sent += part;
    }
    return sent;
}

static void send_what_is_due(struct tunnel *tunnel) {
    struct buffer *unsent = &tunnel->unsent;
    if (is_broken(tunnel) || tunnel->close_sent)
        return;
    buffer_consume(unsent, send_data(tunnel, unsent->data, unsent->size));
    if (unsent->size > 0)
        return;
    buffer_done(unsent);
    if (tunnel->closed) {
        send_close(tunnel, false);
    } else if (tunnel->end_due && !tunnel->end_sent) {
        tunnel->end_sent = true;
        say(tunnel, MSG_END, 0);
    }
}

static void give_credit(struct tunnel *tunnel, size_t size) {
    if (tunnel->link && !tunnel->close_sent && flow_take(&tunnel->flow, size, &tunnel->link->out))
        link_flush_soon(tunnel->link);
}

static void pass_on(struct tunnel *tunnel, const char *bytes, size_t size) {
    give_credit(tunnel, size);
    if (!tunnel->closed)
        tunnel->stream.events->data(tunnel->stream.data, bytes, size);
}

static bool is_heeded(const struct tunnel *tunnel) {
    return tunnel->stream.events && !tunnel->closed && !tunnel->break_told;
}

static bool is_flowing(const struct tunnel *tunnel) {
    return is_heeded(tunnel) && !tunnel->paused && !is_broken(tunnel);
}

static void tell_break(struct tunnel *tunnel) {
    struct wb_error why;
    wb_fail(&why, WB_GONE,
            tunnel->link ? "the program in the sandbox has reset the connection"
                         : "the link to the sandbox has closed");
    tunnel->break_told = true;
    tunnel->stream.events->broken(tunnel->stream.data, &why);
}

/* Each event may change what the next step finds. */
static void advance(struct tunnel *tunnel) {
    struct stream *stream = &tunnel->stream;
    send_what_is_due(tunnel);
    while (is_flowing(tunnel) && tunnel->unread.size > 0) {
        AUTO_BUFFER struct buffer unread = buffer_take(&tunnel->unread);
        pass_on(tunnel, unread.data, unread.size);
    }
    if (is_flowing(tunnel) && tunnel->end_heard && !tunnel->end_told) {
        tunnel->end_told = true;
        stream->events->end(stream->data);
    }
    if (is_heeded(tunnel) && is_broken(tunnel)) {
        tell_break(tunnel);
    } else if (is_heeded(tunnel) && tunnel->wants_drained && tunnel->unsent.size == 0) {
        tunnel->wants_drained = false;
        stream->events->drained(stream->data);
    }
}

static void on_wake(void *data) {
    struct tunnel *tunnel = data;
    tunnel->wake_due = false;
    advance(tunnel);
    if (!tunnel->closed || tunnel->link || tunnel->wake_due)
        return;
    timer_free(tunnel->linger);
    buffer_done(&tunnel->unsent);
    free(tunnel);
}

static void wake_soon(struct tunnel *tunnel) {
    if (!tunnel->wake_due)
        work_defer(tunnel->loop, on_wake, tunnel);
    tunnel->wake_due = true;
}

static bool tunnel_write(struct stream *stream, const void *bytes, size_t size) {
    struct tunnel *tunnel = CONTAINER_OF(stream, struct tunnel, stream);
    if (is_broken(tunnel) || tunnel->end_due)
        return true;
    size_t sent = tunnel->unsent.size == 0 ? send_data(tunnel, bytes, size) : 0;
    if (sent < size)
        buffer_append(&tunnel->unsent, (const char *)bytes + sent, size - sent);
    tunnel->wants_drained |= tunnel->unsent.size > 0;
    return tunnel->unsent.size == 0;
}

static void tunnel_pause(struct stream *stream, bool paused) {
    struct tunnel *tunnel = CONTAINER_OF(stream, struct tunnel, stream);
    tunnel->paused = paused;
    if (!paused)
        wake_soon(tunnel);
}

static void tunnel_end(struct stream *stream) {
    struct tunnel *tunnel = CONTAINER_OF(stream, struct tunnel, stream);
    tunnel->end_due = true;
    if (tunnel->unsent.size == 0)
        send_what_is_due(tunnel);
}

static void on_linger_over(void *data) {
    send_close(data, true);
}

/* What the client still sends is dropped, so that one which writes before it reads can go on. */
static void tunnel_close(struct stream *stream, bool cut) {
    struct tunnel *tunnel = CONTAINER_OF(stream, struct tunnel, stream);
    tunnel->closed = true;
    if (cut || is_broken(tunnel) || tunnel->unsent.size == 0) {
        send_close(tunnel, cut);
    } else {
        give_credit(tunnel, tunnel->unread.size);
        tunnel->linger = timer_new(tunnel->loop, on_linger_over, tunnel);
        timer_set(tunnel->linger, LINGER_MS);
    }
    buffer_done(&tunnel->unread);
    wake_soon(tunnel);
}

static struct tunnels *tunnels_of(struct link *link) {
    if (!link->tunnels)
        link->tunnels = NEW(struct tunnels);
    return link->tunnels;
}

static struct stream *tunnel_new(struct link *link, uint32_t channel) {
    static const struct stream_vtable vtable = {
        .write = tunnel_write, .pause = tunnel_pause, .end = tunnel_end, .close = tunnel_close
    };
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){ .stream.vtable = &vtable,
                               .loop = link->pipe.loop,
                               .link = link,
                               .flow = flow_begin(channel, &link->tunnels->growth),
                               .paused = true };
    link->tunnels->slots[channel - TUNNEL_FIRST_CHANNEL] = tunnel;
    return &tunnel->stream;
}

static bool hear_open(struct link *link, struct frame *frame) {
    struct pace *opens = &link->tunnels->opens;
    const char *host = get_string(&frame->payload);
    uint16_t port = (uint16_t)get_number(&frame->payload, 2);
    if (frame->payload.failed || strlen(host) > TUNNEL_MAX_HOST || opens->per_second == 0 ||
        !pace_take(opens, clock_steady_ms()))
        return false;
    link->events->tunnel(link->data, tunnel_new(link, frame->channel), host, port);
    return true;
}

struct stream *tunnel_hear_dialled(struct link *link, struct reader *in) {
    uint32_t channel = (uint32_t)get_number(in, 4), slot = channel - TUNNEL_FIRST_CHANNEL;
    in->failed |= slot < TUNNEL_MAX_OPEN || slot >= TUNNEL_SLOTS || tunnels_of(link)->slots[slot];
    return in->failed ? NULL : tunnel_new(link, channel);
}

static bool hear_data(struct tunnel *tunnel, const struct reader *in) {
    if (tunnel->end_heard || !flow_hear_data(&tunnel->flow, in))
        return false;
    if (tunnel->closed || (is_flowing(tunnel) && tunnel->unread.size == 0))
        pass_on(tunnel, in->at, in->left);
    else
        buffer_append(&tunnel->unread, in->at, in->left);
    return true;
}

static bool hear(struct tunnel *tunnel, struct frame *frame) {
    switch (frame->type) {
    case MSG_DATA:
        return hear_data(tunnel, &frame->payload);
    case MSG_CREDIT:
        return flow_hear_credit(&tunnel->flow, &frame->payload);
    case MSG_END:
        if (tunnel->end_heard)
            return false;
        tunnel->end_heard = true;
        return true;
    case MSG_CLOSE:
        tunnel->close_heard = true;
        if (tunnel->closed)
            send_close(tunnel, true);
        return true;
    default:
        return false;
    }
}

bool tunnels_receive(struct link *link, struct frame *frame) {
    uint32_t slot = frame->channel - TUNNEL_FIRST_CHANNEL;
    if (!link->tunnels || slot >= TUNNEL_SLOTS)
        return false;
    struct tunnel *tunnel = link->tunnels->slots[slot];
    if (!tunnel)
        return frame->type == MSG_TUNNEL && slot < TUNNEL_MAX_OPEN && hear_open(link, frame);
    if (tunnel->close_heard || !hear(tunnel, frame))
        return false;
    advance(tunnel);
    return true;
}

/* Twice the agent's pace leaves room for opens that were held up on the way, and come together. */
void tunnels_expect(struct link *link) {
    tunnels_of(link)->opens.per_second = 2 * TUNNEL_OPENS_PER_SECOND;
}

void tunnels_resume(struct link *link) {
    while (link->tunnels && link->tunnels->waiting && link_has_room(link)) {
        struct tunnel *tunnel = link->tunnels->waiting;
        stop_waiting(tunnel);
        advance(tunnel);
    }
}

void tunnels_break(struct link *link) {
    for (size_t i = 0; link->tunnels && i < TUNNEL_SLOTS; i++)
        if (link->tunnels->slots[i])
            detach(link->tunnels->slots[i]);
    free(link->tunnels);
    link->tunnels = NULL;
}
