/* reply.c: turns a reply into output. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/connection.h"
#include "loop/json.h"

/* After an early reply, a body up to this size is read to its end to keep the connection. */
#define MAX_SKIPPED_BODY (UINT64_C(1024) * 1024)

static const struct {
    int status;
    const char *phrase;
} phrases[] = {
    { 101, "Switching Protocols" },
    { 200, "OK" },
    { 201, "Created" },
    { 204, "No Content" },
    { 400, "Bad Request" },
    { 401, "Unauthorized" },
    { 403, "Forbidden" },
    { 404, "Not Found" },
    { 405, "Method Not Allowed" },
    { 408, "Request Timeout" },
    { 409, "Conflict" },
    { 410, "Gone" },
    { 413, "Content Too Large" },
    { 429, "Too Many Requests" },
    { 431, "Request Header Fields Too Large" },
    { 500, "Internal Server Error" },
    { 501, "Not Implemented" },
    { 502, "Bad Gateway" },
    { 503, "Service Unavailable" },
    { 507, "Insufficient Storage" },
};

static const char *phrase_of(int status) {
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return ""; /* the phrase is optional */
}

static uv_buf_t part(const void *bytes, size_t size) {
    return (uv_buf_t){ .base = (char *)bytes, .len = size };
}

static void send_text(struct connection *connection, const char *text) {
    uv_buf_t whole = part(text, strlen(text));
    output_send(connection, &whole, 1);
}

static void put_status(struct buffer *head, int status, const char *type) {
    char date[sizeof "Thu, 01 Jan 1970 00:00:00 GMT"] = "";
    time_t now = time(NULL);
    struct tm parts;
    (void)strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts));
    buffer_printf(head, "HTTP/1.1 %d %s\r\nDate: %s\r\n", status, phrase_of(status), date);
    if (type)
        buffer_printf(head, "Content-Type: %s\r\n", type);
}

/* Whether we can tell where the next request will start, at a fair price. A client that awaits
 * "100 Continue" may send its body or not, and a chunked one may never end. */
static bool can_skip_body(const struct http_request *request) {
    return request->complete || (!request->awaits_continue && request->content_length > 0 &&
                                 request->content_length <= MAX_SKIPPED_BODY);
}

/* Settles whether the connection outlives this reply, and says so. */
static void end_head(struct buffer *head, struct http_request *request) {
    request->keep_alive = request->keep_alive && can_skip_body(request);
    if (!request->keep_alive)
        buffer_puts(head, "Connection: close\r\n");
    else if (request->legacy)
        buffer_puts(head, "Connection: keep-alive\r\n");
    buffer_puts(head, buffer_text(&request->reply_headers));
    buffer_puts(head, "\r\n");
}

static bool wants_only_head(const struct http_request *request) {
    return text_equal(request->method, "HEAD");
}

static void release(struct http_request *request) {
    request->stage = REQUEST_RELEASED;
    connection_wake(request->connection);
}

void http_add_header(struct http_request *request, const char *name, const char *value) {
    assert(!strpbrk(value, "\r\n"));
    buffer_printf(&request->reply_headers, "%s: %s\r\n", name, value);
}

void http_reply(struct http_request *request, int status, const char *type, struct buffer *body) {
    assert(request->stage != REQUEST_STREAMING);
    AUTO_BUFFER struct buffer content = body ? buffer_take(body) : (struct buffer){ 0 };
    AUTO_BUFFER struct buffer head = { 0 };
    bool bodiless = status == 204 || status == 304;
    put_status(&head, status, type);
    if (!bodiless)
        buffer_printf(&head, "Content-Length: %zu\r\n", content.size);
    end_head(&head, request);
    uv_buf_t parts[] = { part(head.data, head.size), part(content.data, content.size) };
    output_send(request->connection, parts, bodiless || wants_only_head(request) ? 1 : 2);
    release(request);
}

void http_begin(struct http_request *request, int status, const char *type) {
    assert(request->stage == REQUEST_HANDLED);
    AUTO_BUFFER struct buffer head = { 0 };
    put_status(&head, status, type);
    request->chunked = !request->legacy;
    if (request->chunked)
        buffer_puts(&head, "Transfer-Encoding: chunked\r\n");
    /* After HEAD, the client's next request would wait behind a stream that it cannot see. */
    if (request->legacy || wants_only_head(request))
        request->keep_alive = false;
    end_head(&head, request);
    send_text(request->connection, head.data);
    request->stage = REQUEST_STREAMING;
}

void http_begin_sized(struct http_request *request, int status, uint64_t length) {
    assert(request->stage == REQUEST_HANDLED);
    AUTO_BUFFER struct buffer head = { 0 };
    put_status(&head, status, NULL);
    if (length != NEVER)
        buffer_printf(&head, "Content-Length: %" PRIu64 "\r\n", length);
    end_head(&head, request);
    send_text(request->connection, head.data);
    request->stage = REQUEST_STREAMING;
}

void http_switch(struct http_request *request, const char *protocol) {
    assert(request->stage == REQUEST_HANDLED && request->complete);
    AUTO_BUFFER struct buffer head = { 0 };
    put_status(&head, 101, NULL);
    buffer_printf(&head, "Connection: Upgrade\r\nUpgrade: %s\r\n%s\r\n", protocol,
                  buffer_text(&request->reply_headers));
    send_text(request->connection, head.data);
    request->stage = REQUEST_STREAMING;
    request->switched = true;
    request->complete = request->keep_alive = false;
    connection_wake(request->connection);
}

bool http_write(struct http_request *request, const void *bytes, size_t size) {
    if (size > 0 && !wants_only_head(request)) {
        char length[sizeof "ffffffffffffffff\r\n"];
        (void)snprintf(length, sizeof length, "%zx\r\n", size);
        uv_buf_t chunk[] = { part(length, strlen(length)), part(bytes, size), part("\r\n", 2) };
        if (!request->chunked)
            output_send(request->connection, &chunk[1], 1);
        else
            output_send(request->connection, chunk, COUNT_OF(chunk));
    }
    bool room = output_has_room(request->connection);
    if (!room)
        request->awaits_drain = true;
    return room;
}

void http_finish(struct http_request *request) {
    if (request->chunked && !wants_only_head(request))
        send_text(request->connection, "0\r\n\r\n");
    release(request);
}

void http_abort(struct http_request *request) {
    request->events = (struct http_events){ 0 };
    connection_drop(request->connection);
}

void reply_continue(struct http_request *request) {
    request->awaits_continue = false;
    send_text(request->connection, "HTTP/1.1 100 Continue\r\n\r\n");
}

void reply_refusal(struct connection *connection, const struct refusal *refusal) {
    AUTO_BUFFER struct buffer body = { 0 };
    json_auto_t *error =
        json_pack("{s:{s:s, s:s}}", "error", "code", refusal->code, "message", refusal->message);
    json_append(&body, error);
    buffer_puts(&body, "\n");

    AUTO_BUFFER struct buffer reply = { 0 };
    put_status(&reply, refusal->status, "application/json");
    if (refusal->status == 503)
        buffer_puts(&reply, "Retry-After: 1\r\n");
    buffer_printf(&reply, "Content-Length: %zu\r\nConnection: close\r\n\r\n%s", body.size,
                  body.data);
    send_text(connection, reply.data);
}
