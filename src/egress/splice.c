/* splice.c: copies bytes both ways, unread. */
#include "base/memory.h"
#include "egress/private.h"
#include "loop/timer.h"

struct side {
    struct splice *splice;
    struct side *other;
    struct stream *stream;
    bool ended;
};

struct splice {
    struct passage passage;
    struct side client, server;
    struct place place;
    struct address address;
    bool tls;
    struct timer *idle; /* NULL until the server has ended */
};

static void splice_close(struct splice *splice, bool cut) {
    stream_close(splice->client.stream, cut);
    stream_close(splice->server.stream, cut);
    timer_free(splice->idle);
    passage_leave(&splice->passage);
    free(splice);
}

/* The client still gets all that the server sent, but the server is not told that it has ended. */
static void on_idle(void *data) {
    struct splice *splice = data;
    stream_close(splice->client.stream, false);
    splice->client.stream = NULL;
    splice_close(splice, true);
}

/* Pools keep sockets that the server has closed, and each would take a tunnel for good. */
static void watch_idleness(struct splice *splice) {
    const struct egress *egress = splice->passage.gate->egress;
    if (!splice->server.ended)
        return;
    if (!splice->idle)
        splice->idle = timer_new(egress->loop, on_idle, splice);
    timer_set(splice->idle, egress->limits.idle_ms);
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct side *side = data;
    if (!stream_write(side->other->stream, bytes, size))
        stream_pause(side->stream, true);
    watch_idleness(side->splice);
    gate_moved(side->splice->passage.gate);
}

static void on_drained(void *data) {
    stream_pause(((struct side *)data)->other->stream, false);
}

static void on_end(void *data) {
    struct side *side = data;
    side->ended = true;
    if (side->other->ended) {
        splice_close(side->splice, false);
        return;
    }
    stream_end(side->other->stream);
    watch_idleness(side->splice);
}

/* What it has sent is still delivered if that was all, or if TLS will tell that it was not. */
static void on_broken(void *data, const struct wb_error *why) {
    (void)why;
    struct side *side = data;
    splice_close(side->splice, !side->ended && !side->splice->tls);
}

static int review(struct passage *passage, struct wb_error *err) {
    struct splice *splice = CONTAINER_OF(passage, struct splice, passage);
    if (judge_unread(passage->gate, &splice->place, splice->tls, err) < 0)
        return -1;
    return judge_address(passage->gate, &splice->place, &splice->address, err);
}

static void cut(struct passage *passage, const struct wb_error *why) {
    (void)why;
    splice_close(CONTAINER_OF(passage, struct splice, passage), true);
}

void splice_begin(struct gate *gate, const struct splice_start *start) {
    static const struct passage_kind kind = { .review = review, .cut = cut };
    static const struct stream_events events = {
        .data = on_data, .end = on_end, .drained = on_drained, .broken = on_broken
    };
    struct splice *splice = NEW(struct splice);
    *splice = (struct splice){
        .client = { .splice = splice, .other = &splice->server, .stream = start->client },
        .server = { .splice = splice, .other = &splice->client, .stream = start->server.stream },
        .place = start->server.place,
        .address = start->server.address,
        .tls = start->tls,
    };
    passage_enter(&splice->passage, gate, &kind);
    stream_watch(splice->client.stream, &events, &splice->client);
    stream_watch(splice->server.stream, &events, &splice->server);
    if (start->client_ended)
        on_end(&splice->client);
}
