#include "egress/rewrite.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

#define MAX_CONNECTION_OPTIONS 32

/* These concern one hop or the framing, so the proxy writes its own. */
static const char *const own_fields[] = {
    "Connection", "Content-Length", "Host", "Keep-Alive", "Transfer-Encoding", "Upgrade", NULL,
};

/* These would have the server encode its reply, and hide a secret from the mask. */
static const char *const encoding_fields[] = {
    "Accept-Encoding",
    "Sec-WebSocket-Extensions",
    NULL,
};

static bool is_among(const char *name, const char *const *names) {
    for (; names && *names; names++)
        if (strcasecmp(name, *names) == 0)
            return true;
    return false;
}

/* The further fields that a message declares to concern one hop. */
static struct strings connection_options(const struct strings *headers) {
    struct strings options = { 0 };
    for (size_t i = 0; i < headers->count; i += 2) {
        if (strcasecmp(headers->items[i], "Connection") != 0)
            continue;
        for (const char *at = headers->items[i + 1]; options.count < MAX_CONNECTION_OPTIONS;) {
            at += strspn(at, ", \t");
            size_t length = strcspn(at, ", \t");
            if (length == 0)
                break;
            strings_push(&options, xstrndup(at, length));
            at += length;
        }
    }
    return options;
}

static bool is_for_one_hop(const char *name, const struct strings *options) {
    return is_among(name, own_fields) || strcasecmp(name, "TE") == 0 ||
           strncasecmp(name, "Proxy-", strlen("Proxy-")) == 0 ||
           is_among(name, (const char *const *)options->items);
}

static void write_framing(enum framing framing, uint64_t length, struct buffer *out) {
    if (framing == FRAMING_CHUNKED)
        buffer_puts(out, "Transfer-Encoding: chunked\r\n");
    else if (framing == FRAMING_LENGTH)
        buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", length);
}

static void write_field(const char *name, const char *value, struct buffer *out) {
    buffer_puts(out, name);
    buffer_puts(out, ": ");
    buffer_puts(out, value);
    buffer_puts(out, "\r\n");
}

static void write_request_fields(const struct message *request, const struct strings *fields,
                                 const struct strings *set, bool masked, struct buffer *out) {
    AUTO_STRINGS struct strings options = connection_options(&request->headers);
    for (size_t i = 0; i < fields->count; i += 2) {
        const char *name = fields->items[i];
        if (!is_for_one_hop(name, &options) && !fields_find(set, name) &&
            !(masked && is_among(name, encoding_fields)))
            write_field(name, fields->items[i + 1], out);
    }
}

void request_write(const struct message *request, const struct aim *aim, const struct strings *set,
                   bool masked, struct buffer *out) {
    buffer_printf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", request->method, aim->target, aim->host);
    write_request_fields(request, &request->headers, set, masked, out);
    write_framing(request->framing, request->length, out);
    if (aim->websocket)
        buffer_puts(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!request->keep_alive)
        buffer_puts(out, "Connection: close\r\n");
    if (masked)
        buffer_puts(out, "Accept-Encoding: identity\r\n");

    size_t room = strlen("\r\n");
    for (size_t i = 0; i < set->count; i++)
        room += strlen(set->items[i]) + strlen("\r\n");
    (void)buffer_reserve(out, room);
    for (size_t i = 0; i < set->count; i += 2)
        write_field(set->items[i], set->items[i + 1], out);
    buffer_puts(out, "\r\n");
}

void request_write_end(const struct message *request, const struct strings *set,
                       struct buffer *out) {
    if (request->framing != FRAMING_CHUNKED)
        return;
    buffer_puts(out, "0\r\n");
    write_request_fields(request, &request->trailers, set, true, out);
    buffer_puts(out, "\r\n");
}

struct strings reply_fields(const struct message *reply) {
    AUTO_STRINGS struct strings options = connection_options(&reply->headers);
    struct strings kept = { 0 };
    for (char **field = reply->headers.items; field && *field; field += 2)
        if (!is_for_one_hop(*field, &options))
            strings_extend(&kept, (char *[]){ field[0], field[1], NULL });
    return kept;
}

static void write_masked_field(const char *name, const char *value, struct mask *mask,
                               struct buffer *out) {
    mask_text(mask, name, out);
    buffer_puts(out, ": ");
    mask_text(mask, value, out);
    buffer_puts(out, "\r\n");
}

static void write_reply_fields(const struct message *reply, const struct strings *fields,
                               struct mask *mask, struct buffer *out) {
    AUTO_STRINGS struct strings options = connection_options(&reply->headers);
    for (size_t i = 0; i < fields->count; i += 2)
        if (!is_for_one_hop(fields->items[i], &options))
            write_masked_field(fields->items[i], fields->items[i + 1], mask, out);
}

void reply_write(const struct message *reply, enum framing framing, bool closing, struct mask *mask,
                 struct buffer *out) {
    buffer_printf(out, "HTTP/1.1 %03d ", reply->status);
    mask_text(mask, buffer_text(&reply->line), out);
    buffer_puts(out, "\r\n");
    write_reply_fields(reply, &reply->headers, mask, out);
    /* A reply to HEAD, or a 304, tells the length of a body that it does not have. */
    bool tells_length = reply->status >= 200 && reply->status != 204 &&
                        fields_find(&reply->headers, "Content-Length");
    write_framing(tells_length ? FRAMING_LENGTH : framing, reply->length, out);
    if (reply->status == 101)
        buffer_puts(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (closing)
        buffer_puts(out, "Connection: close\r\n");
    buffer_puts(out, "\r\n");
}

void reply_write_end(const struct message *reply, enum framing framing, struct mask *mask,
                     struct buffer *out) {
    if (framing != FRAMING_CHUNKED)
        return;
    buffer_puts(out, "0\r\n");
    write_reply_fields(reply, &reply->trailers, mask, out);
    buffer_puts(out, "\r\n");
}

void body_write(const struct buffer *piece, enum framing framing, struct buffer *out) {
    bool as_chunk = framing == FRAMING_CHUNKED && piece->size > 0;
    if (as_chunk)
        buffer_printf(out, "%zx\r\n", piece->size);
    buffer_append(out, piece->data, piece->size);
    if (as_chunk)
        buffer_puts(out, "\r\n");
}

static int status_of(enum wb_code code) {
    static const int statuses[WB_CODE_COUNT] = {
        [WB_INVALID] = 400, [WB_FORBIDDEN] = 403, [WB_TOO_LARGE] = 431, [WB_THROTTLED] = 503
    };
    return statuses[code] ? statuses[code] : 502;
}

void refusal_write(const struct wb_error *why, bool with_body, struct buffer *out) {
    AUTO_FREE char *text = xasprintf("warmbox: %s", why->message);
    for (char *at = text; *at; at++)
        if (!isprint((unsigned char)*at))
            *at = '?';
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\n",
                  status_of(why->code), text, strlen(text) + 1);
    if (with_body)
        buffer_printf(out, "%s\n", text);
}
