/* reply.c: a relay's way back. */
#include "egress/relay.h"

static void fail_malformed(struct relay *relay, const char *reason) {
    struct wb_error why;
    wb_fail(&why, WB_UPSTREAM, "malformed reply from %s: %s",
            place_format(&relay->exchange.aim.route.place).text, reason);
    relay_fail(relay, &why);
}

static void pass_head(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    AUTO_BUFFER struct buffer head = { 0 };
    reply_write(&exchange->reply, exchange->framing, exchange->closing, &exchange->grant.mask,
                &head);
    relay_write(relay, &head);
}

static void pass_interim(struct relay *relay) {
    if (!relay->exchange.request.legacy)
        pass_head(relay);
    message_skip(&relay->exchange.reply);
}

static void begin_reply(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    const struct message *request = &exchange->request, *reply = &exchange->reply;
    bool unchunked = request->legacy && reply->framing == FRAMING_CHUNKED;
    exchange->framing = unchunked || reply->status == 101 ? FRAMING_CLOSE : reply->framing;
    exchange->closing = request->legacy || !request->keep_alive || !request->ended ||
                        exchange->framing == FRAMING_CLOSE;
    exchange->replying = true;
    pass_head(relay);
}

static void read_head(struct relay *relay) {
    int status = relay->exchange.reply.status;
    if (status < 100 || (status == 101 && !relay->exchange.aim.websocket)) {
        fail_malformed(relay, "its status does not fit the request");
    } else if (status < 200 && status != 101) {
        pass_interim(relay);
    } else {
        begin_reply(relay);
        if (status == 101)
            relay->stage = RELAY_UPGRADED;
    }
}

/* Every body is masked, whatever encoding it claims: compressed bytes hold a secret as it is only
 * where they would give it away. */
static void pass_body(struct relay *relay, struct buffer *bytes, bool last) {
    struct exchange *exchange = &relay->exchange;
    struct mask *mask = &exchange->grant.mask;
    AUTO_BUFFER struct buffer masked = { 0 }, out = { 0 };
    mask_feed(mask, bytes->data, bytes->size, &masked);
    buffer_consume(bytes, bytes->size);
    if (last)
        mask_flush(mask, &masked);
    body_write(&masked, exchange->framing, &out);
    if (last)
        reply_write_end(&exchange->reply, exchange->framing, mask, &out);
    relay_write(relay, &out);
    if (last)
        relay_finish(relay);
}

static void read_reply(struct relay *relay) {
    struct message *reply = &relay->exchange.reply;
    enum message_step step = MESSAGE_HEAD;
    while (step == MESSAGE_HEAD && relay->stage == RELAY_EXCHANGING) {
        struct wb_error why;
        step = message_read(reply, &relay->from_server, &why);
        if (step == MESSAGE_BAD)
            fail_malformed(relay, why.message);
        else if (step == MESSAGE_HEAD)
            read_head(relay);
        else if (reply->has_head)
            pass_body(relay, &reply->body, step == MESSAGE_END);
    }
}

static bool is_in_flight(const struct relay *relay) {
    return relay->stage != RELAY_READING && relay->stage != RELAY_PARTING;
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct relay *relay = data;
    relay->exchange.may_repeat = false;
    buffer_append(&relay->from_server, bytes, size);
    if (!is_in_flight(relay)) /* it answers no request */
        relay_drop_upstream(relay, true);
    if (relay->stage == RELAY_EXCHANGING)
        read_reply(relay);
    if (relay->stage == RELAY_UPGRADED)
        pass_body(relay, &relay->from_server, false);
    relay_settle(relay);
}

static void on_failed(void *data, const struct wb_error *why) {
    struct relay *relay = data;
    struct wb_error kept = *why; /* it may be the connection's */
    relay_drop_upstream(relay, true);
    if (is_in_flight(relay) && relay->exchange.may_repeat)
        request_connect(relay);
    else if (is_in_flight(relay))
        relay_fail(relay, &kept);
    relay_settle(relay);
}

static void on_end(void *data) {
    struct relay *relay = data;
    struct exchange *exchange = &relay->exchange;
    if (!is_in_flight(relay)) {
        relay_drop_upstream(relay, false);
    } else if (exchange->reply.framing == FRAMING_CLOSE || relay->stage == RELAY_UPGRADED) {
        pass_body(relay, &relay->from_server, true);
    } else {
        struct wb_error why;
        wb_fail(&why, WB_UPSTREAM, "%s closed the connection before its reply was whole",
                place_format(&exchange->aim.route.place).text);
        on_failed(relay, &why);
        return;
    }
    relay_settle(relay);
}

static void on_room(void *data) {
    relay_settle(data);
}

const struct upstream_events relay_upstream_events = {
    .ready = on_room, .data = on_data, .drained = on_room, .end = on_end, .failed = on_failed
};
