/* One request, on a connection of its own to the server. Each side pauses the other. */
#include <string.h>

#include "api/ports/heads.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "egress/rewrite.h"
#include "loop/timer.h"

#define REDIAL_MS 25

struct proxy {
    struct call *call;
    uint16_t port;
    uint64_t until;
    struct outlook outlook;
    struct buffer head, heard;
    struct stream *server;
    struct timer *timer, *redial;
    struct message reply;
    bool request_sent, switched;
};

static void proxy_free(void *state) {
    struct proxy *proxy = state;
    stream_close(proxy->server, !proxy->reply.ended);
    timer_free(proxy->timer);
    timer_free(proxy->redial);
    outlook_done(&proxy->outlook);
    buffer_done(&proxy->head);
    buffer_done(&proxy->heard);
    message_done(&proxy->reply);
    free(proxy);
}

static void fail(struct proxy *proxy, const char *why) {
    call_deny(proxy->call, WB_UPSTREAM, "port %d: %s", proxy->port, why);
}

/* From the client. */

static void on_body(void *data, const char *bytes, size_t size) {
    struct call *call = data;
    struct proxy *proxy = call->state;
    AUTO_BUFFER struct buffer framed = { 0 };
    body_write(&(struct buffer){ .data = (char *)bytes, .size = size },
               proxy->outlook.chunked ? FRAMING_CHUNKED : FRAMING_LENGTH, &framed);
    if (!stream_write(proxy->server, framed.data, framed.size))
        http_pause(call->request, true);
}

static void on_body_end(void *data) {
    static const char last_chunk[] = "0\r\n\r\n";
    struct proxy *proxy = ((struct call *)data)->state;
    proxy->request_sent = true;
    if (proxy->outlook.chunked)
        (void)stream_write(proxy->server, last_chunk, strlen(last_chunk));
}

static void on_client_drained(void *data) {
    const struct proxy *proxy = ((struct call *)data)->state;
    stream_pause(proxy->server, false);
}

/* From the server. */

static void pass_back(struct proxy *proxy, struct buffer *bytes) {
    AUTO_BUFFER struct buffer taken = buffer_take(bytes);
    if (!http_write(proxy->call->request, taken.data, taken.size))
        stream_pause(proxy->server, true);
}

static void begin_reply(struct proxy *proxy) {
    const struct message *reply = &proxy->reply;
    struct call *call = proxy->call;
    bool tells_length = reply->status != 204 && fields_find(&reply->headers, "Content-Length");
    head_for_client(call, &proxy->outlook, reply);
    if (proxy->switched)
        http_switch(call->request, "websocket");
    else if (reply->framing == FRAMING_CHUNKED || reply->framing == FRAMING_CLOSE)
        http_begin(call->request, reply->status, NULL);
    else
        http_begin_sized(call->request, reply->status, tells_length ? reply->length : NEVER);
    call->replying = true;
}

/* Returns 1 once the reply is whole, 0 while more is to come, or -1. */
static int read_reply(struct proxy *proxy, struct wb_error *err) {
    struct message *reply = &proxy->reply;
    for (;;) {
        enum message_step step = message_read(reply, &proxy->heard, err);
        if (step == MESSAGE_BAD)
            return -1;
        if (step == MESSAGE_HEAD && reply->status >= 200)
            begin_reply(proxy);
        else if (step == MESSAGE_HEAD && reply->status != 101)
            message_skip(reply);
        if (proxy->call->replying)
            pass_back(proxy, &reply->body);
        if (step != MESSAGE_HEAD)
            return step == MESSAGE_END;
    }
}

static void on_data(void *data, const char *bytes, size_t size) {
    struct proxy *proxy = data;
    struct wb_error err;
    buffer_append(&proxy->heard, bytes, size);
    int whole = proxy->switched ? 0 : read_reply(proxy, &err);
    if (whole > 0 && proxy->reply.status == 101 && proxy->outlook.websocket &&
        proxy->request_sent) {
        proxy->switched = true;
        begin_reply(proxy);
    }
    if (proxy->switched)
        pass_back(proxy, &proxy->heard);
    else if (whole > 0 && proxy->call->replying)
        call_finish_stream(proxy->call, true);
    else if (whole != 0)
        fail(proxy, "the server's reply is not valid HTTP/1");
}

static void on_end(void *data) {
    struct proxy *proxy = data;
    proxy->reply.ended = true;
    if (proxy->switched || (proxy->call->replying && proxy->reply.framing == FRAMING_CLOSE))
        call_finish_stream(proxy->call, true);
    else
        fail(proxy, "the server closed the connection before its reply was whole");
}

static void on_server_drained(void *data) {
    const struct proxy *proxy = data;
    http_pause(proxy->call->request, false);
}

static void on_broken(void *data, const struct wb_error *why) {
    struct proxy *proxy = data;
    struct wb_error cause;
    if (hold_link(&proxy->call->hold, &cause))
        fail(proxy, why->message);
    else
        call_fail(proxy->call, &cause);
}

static void on_expired(void *call) {
    call_deny(call, WB_FORBIDDEN, "the link has expired");
}

static void join(struct proxy *proxy) {
    static const struct stream_events of_server = { on_data, on_end, on_server_drained, on_broken };
    static const struct http_events of_client = { on_body, on_body_end, on_client_drained,
                                                  call_client_left };
    struct call *call = proxy->call;
    call->on_left = call_free;
    stream_watch(proxy->server, &of_server, proxy);
    (void)stream_write(proxy->server, proxy->head.data, proxy->head.size);
    http_watch(call->request, &of_client, call);
    http_pause(call->request, false);
    if (proxy->until) {
        proxy->timer = timer_new(call->api->loop, on_expired, call);
        timer_set(proxy->timer, clock_until(clock_unix_ms(), proxy->until));
    }
}

static void dial(struct call *call);

static void on_redial(void *call) {
    dial(call);
}

/* The request that woke the session has come before its server is back. */
static void dial_again_soon(struct proxy *proxy) {
    struct call *call = proxy->call;
    call->on_left = call_free;
    if (!proxy->redial)
        proxy->redial = timer_new(call->api->loop, on_redial, call);
    timer_set(proxy->redial, REDIAL_MS);
}

static void on_dialled(void *data, const struct channel_result *result) {
    struct proxy *proxy = data;
    struct call *call = proxy->call;
    proxy->server = result->stream;
    if (result->error.code == WB_UPSTREAM && call->request && hold_has_fresh_restarts(&call->hold))
        dial_again_soon(proxy);
    else if (result->error.code)
        call_fail(call, &result->error);
    else if (call->request)
        join(proxy);
    else
        call_free(call);
}

static void dial(struct call *call) {
    static const struct channel_events events = { .done = on_dialled };
    struct proxy *proxy = call->state;
    struct wb_error err;
    struct link *link = hold_link(&call->hold, &err);
    call->on_left = NULL;
    if (link)
        link_dial(link, proxy->port, &events, proxy);
    else
        call_fail(call, &err);
}

void ports_visit(struct call *call, const struct visit *visit) {
    if (text_equal(http_method(call->request), "CONNECT")) {
        call_deny(call, WB_INVALID, "CONNECT does not pass to a sandbox");
        return;
    }
    struct proxy *proxy = NEW(struct proxy);
    *proxy = (struct proxy){ .call = call, .port = visit->port, .until = visit->until };
    proxy->outlook = head_for_server(call, visit, &proxy->head);
    message_init(&proxy->reply, HTTP_RESPONSE);
    proxy->reply.answers_head = text_equal(http_method(call->request), "HEAD");
    call->state = proxy;
    call->free_state = proxy_free;
    http_pause(call->request, true);
    call_use_session(call, USE_TO_WATCH, dial);
}
