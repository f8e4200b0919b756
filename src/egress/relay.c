#include "egress/relay.h"

#include "base/memory.h"
#include "base/text.h"

static void exchange_init(struct exchange *exchange) {
    *exchange = (struct exchange){ 0 };
    message_init(&exchange->request, HTTP_REQUEST);
    message_init(&exchange->reply, HTTP_RESPONSE);
}

static void exchange_done(struct exchange *exchange) {
    message_done(&exchange->request);
    message_done(&exchange->reply);
    aim_done(&exchange->aim);
    grant_done(&exchange->grant);
}

static void relay_free(struct relay *relay) {
    exchange_done(&relay->exchange);
    buffer_done(&relay->from_client);
    buffer_done(&relay->from_server);
    timer_free(relay->timer);
    passage_leave(&relay->passage);
    free(relay);
}

void relay_drop_upstream(struct relay *relay, bool cut) {
    upstream_close(relay->upstream, cut);
    relay->upstream = NULL;
    buffer_done(&relay->from_server);
}

static void relay_close(struct relay *relay, bool cut) {
    const struct message *request = &relay->exchange.request;
    relay_drop_upstream(relay, cut || (request->has_head && !request->ended));
    stream_close(relay->client, cut);
    relay->stage = RELAY_CLOSED;
}

void relay_write(struct relay *relay, const struct buffer *bytes) {
    if (bytes->size > 0 && !stream_write(relay->client, bytes->data, bytes->size))
        relay->client_full = true;
}

void relay_report(struct relay *relay, const struct wb_error *outcome) {
    const struct exchange *exchange = &relay->exchange;
    const struct place *place =
        relay->in_tunnel ? &relay->tunnel.place : &exchange->aim.route.place;
    struct gate_decision decision = {
        .place = *place->host ? place : NULL,
        .method = exchange->request.method,
        .path = exchange->aim.target,
        .credentials = outcome ? NULL : (const char *const *)exchange->grant.names.items,
    };
    if (!relay->refusal.code)
        judge_report(relay->passage.gate, decision, outcome);
}

static void part(struct relay *relay) {
    relay->stage = RELAY_PARTING;
    stream_end(relay->client);
    timer_set(relay->timer, relay->passage.gate->egress->limits.patience_ms);
}

void relay_fail(struct relay *relay, const struct wb_error *why) {
    const char *method = relay->exchange.request.method;
    relay_report(relay, why);
    if (relay->outcome)
        relay->outcome->error = *why;
    if (relay->exchange.replying) {
        relay_close(relay, true);
        return;
    }
    AUTO_BUFFER struct buffer reply = { 0 };
    refusal_write(why, !method || !text_equal(method, "HEAD"), &reply);
    relay_drop_upstream(relay, true);
    relay_write(relay, &reply);
    part(relay);
}

void relay_finish(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    /* After an early reply, the rest of the request still goes to a server that stays to take it.
     */
    if (!exchange->reply.keep_alive || relay->from_server.size > 0 ||
        (exchange->closing && exchange->request.ended))
        relay_drop_upstream(relay, false);
    if (exchange->closing) {
        part(relay);
        return;
    }
    exchange_done(exchange);
    exchange_init(exchange);
    buffer_done(&relay->from_server);
    relay->stage = RELAY_READING;
    timer_set(relay->timer, relay->passage.gate->egress->limits.idle_ms);
}

/* The client sends no more, and all that it has sent is dealt with. */
static void follow_end(struct relay *relay) {
    if (relay->stage == RELAY_READING || relay->stage == RELAY_PARTING)
        relay_close(relay, false);
    else if (relay->stage == RELAY_CONNECTING)
        return;
    else if (relay->exchange.request.ended)
        upstream_end(relay->upstream); /* it may have gone or be waiting: the server is the judge */
    else
        relay_close(relay, true);
}

void relay_settle(struct relay *relay) {
    while (request_advance(relay))
        continue;
    if (relay->stage != RELAY_CLOSED && relay->client_ended)
        follow_end(relay);
    if (relay->stage == RELAY_CLOSED) {
        relay_free(relay);
        return;
    }
    if (relay->from_client.size == 0)
        buffer_done(&relay->from_client); /* it may have grown large, and now idle for long */
    bool ready = relay->upstream && upstream_is_ready(relay->upstream);
    bool server_full = ready && upstream_is_full(relay->upstream);
    stream_pause(relay->client, relay->from_client.size > 0 || server_full);
    if (ready)
        upstream_pause(relay->upstream, relay->client_full && relay->stage != RELAY_PARTING);
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct relay *relay = data;
    buffer_append(&relay->from_client, bytes, size);
    relay_settle(relay);
}

static void on_end(void *data) {
    struct relay *relay = data;
    relay->client_ended = true;
    relay_settle(relay);
}

static void on_drained(void *data) {
    struct relay *relay = data;
    relay->client_full = false;
    relay_settle(relay);
}

static void cut(struct passage *passage, const struct wb_error *why) {
    struct relay *relay = CONTAINER_OF(passage, struct relay, passage);
    if (relay->outcome && !relay->outcome->error.code)
        relay->outcome->error = *why;
    relay_close(relay, true);
    relay_free(relay);
}

static void on_broken(void *data, const struct wb_error *why) {
    cut(&((struct relay *)data)->passage, why);
}

static void on_late(void *data) {
    relay_close(data, false);
    relay_free(data);
}

static int review(struct passage *passage, struct wb_error *err) {
    struct relay *relay = CONTAINER_OF(passage, struct relay, passage);
    const struct exchange *exchange = &relay->exchange;
    if (relay->upstream && upstream_review(relay->upstream, err) < 0)
        return -1;
    if (relay->stage == RELAY_READING) {
        relay_drop_upstream(relay, false); /* it was verified under the old settings */
        bool open = relay->in_tunnel && !relay->refusal.code;
        return open && judge_place(passage->gate, &relay->tunnel.place, err) == REACH_NONE ? -1 : 0;
    }
    if (!relay->upstream)
        return 0;
    if (judge_request(passage->gate, &exchange->request, &exchange->aim, err) < 0)
        return -1;
    return grant_review(&exchange->grant, passage->gate, &exchange->aim.route.place, err);
}

struct passage *relay_begin(struct gate *gate, const struct relay_start *start) {
    static const struct passage_kind kind = { .review = review, .cut = cut };
    static const struct stream_events events = {
        .data = on_data, .end = on_end, .drained = on_drained, .broken = on_broken
    };
    struct relay *relay = NEW(struct relay);
    struct passage *passage = &relay->passage;
    passage_enter(passage, gate, &kind);
    exchange_init(&relay->exchange);
    relay->client = start->client;
    relay->outcome = start->outcome;
    relay->in_tunnel = start->tunnel;
    if (start->tunnel)
        relay->tunnel = *start->tunnel;
    if (start->refusal)
        relay->refusal = *start->refusal;
    if (start->server.stream)
        relay->upstream =
            upstream_open(gate, start->tunnel, &start->server, &relay_upstream_events, relay);
    relay->timer = timer_new(gate->egress->loop, on_late, relay);
    timer_set(relay->timer, gate->egress->limits.patience_ms);
    stream_watch(relay->client, &events, relay);
    if (start->heard)
        on_data(relay, start->heard->data, start->heard->size);
    return passage;
}

void relay_give_up(struct passage *passage, const struct wb_error *why) {
    struct relay *relay = CONTAINER_OF(passage, struct relay, passage);
    relay_fail(relay, why);
    relay_settle(relay);
}
