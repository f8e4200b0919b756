/* request.c: a relay's way out. */
#include "base/clock.h"
#include "base/text.h"
#include "config/secret.h"
#include "egress/relay.h"

static void refuse_malformed(struct relay *relay, struct wb_error *why) {
    if (why->code == WB_INVALID)
        wb_explain(why, "malformed request");
    relay_fail(relay, why);
}

static bool is_repeatable(const struct message *request) {
    static const char *const idempotent[] = { "GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL };
    return text_index(request->method, idempotent) >= 0 && !message_has_body(request);
}

void request_connect(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    const struct route *route = &exchange->aim.route;
    if (relay->upstream && !upstream_serves(relay->upstream, route))
        relay_drop_upstream(relay, false);
    exchange->may_repeat =
        relay->upstream && upstream_is_ready(relay->upstream) && is_repeatable(&exchange->request);
    if (!relay->upstream)
        relay->upstream = upstream_open(relay->passage.gate, route, &(struct line){ 0 },
                                        &relay_upstream_events, relay);
    relay->stage = RELAY_CONNECTING;
}

static void become_tunnel(struct relay *relay) {
    relay_drop_upstream(relay, false);
    tunnel_connect(relay->passage.gate, relay->client, &relay->exchange.aim.route.place,
                   &relay->from_client);
    relay->stage = RELAY_CLOSED;
}

static void admit(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    const struct route *tunnel = relay->in_tunnel ? &relay->tunnel : NULL;
    struct wb_error why;
    timer_set(relay->timer, NEVER);
    if (relay->refusal.code)
        relay_fail(relay, &relay->refusal);
    else if (request_vet(&exchange->request, tunnel, &exchange->aim, &why) < 0)
        refuse_malformed(relay, &why);
    else if (exchange->aim.connect)
        become_tunnel(relay);
    else if (judge_request(relay->passage.gate, &exchange->request, &exchange->aim, &why) < 0)
        relay_fail(relay, &why);
    else
        request_connect(relay);
}

static bool read_head(struct relay *relay) {
    struct message *request = &relay->exchange.request;
    if (relay->from_client.size == 0 || relay->client_full)
        return false;
    if (!message_has_begun(request))
        timer_set(relay->timer, relay->passage.gate->egress->limits.patience_ms);
    struct wb_error why;
    enum message_step step = message_read(request, &relay->from_client, &why);
    if (step == MESSAGE_BAD)
        refuse_malformed(relay, &why);
    else if (step == MESSAGE_HEAD)
        admit(relay);
    return step != MESSAGE_MORE;
}

/* Secrets are asked for only now, when the server has proved itself. */
static void send_head(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    struct grant *grant = &exchange->grant;
    grant_done(grant);
    grant_init(grant, relay->passage.gate, &exchange->aim.route);
    AUTO_SECRET_BUFFER struct buffer head = { 0 };
    request_write(&exchange->request, &exchange->aim, &grant->fields, grant->mask.word_count > 0,
                  &head);
    upstream_write(relay->upstream, &head);

    exchange->reply.answers_head = text_equal(exchange->request.method, "HEAD");
    relay->stage = RELAY_EXCHANGING;
    if (relay->outcome)
        relay->outcome->sent = true;
    if (!exchange->reported)
        relay_report(relay, NULL);
    exchange->reported = true;
}

/* True if the stage has changed. */
static bool send_body(struct relay *relay) {
    struct exchange *exchange = &relay->exchange;
    struct message *request = &exchange->request;
    if (request->ended)
        return false;
    struct wb_error why;
    enum message_step step = message_read(request, &relay->from_client, &why);
    if (step == MESSAGE_BAD) {
        refuse_malformed(relay, &why);
        return true;
    }
    AUTO_BUFFER struct buffer out = { 0 };
    body_write(&request->body, request->framing, &out);
    buffer_done(&request->body);
    if (step == MESSAGE_END)
        request_write_end(request, &exchange->grant.fields, &out);
    upstream_write(relay->upstream, &out);
    return false;
}

bool request_advance(struct relay *relay) {
    switch (relay->stage) {
    case RELAY_READING:
        return read_head(relay);
    case RELAY_CONNECTING:
        if (!upstream_is_ready(relay->upstream))
            return false;
        send_head(relay);
        return true;
    case RELAY_EXCHANGING:
        return send_body(relay);
    case RELAY_UPGRADED:
        upstream_write(relay->upstream, &relay->from_client);
        break;
    case RELAY_PARTING:
        if (relay->upstream && send_body(relay))
            return true;
        break;
    case RELAY_CLOSED:
        break;
    }
    buffer_done(&relay->from_client);
    return false;
}
