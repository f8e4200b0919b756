#include "egress/compose.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "egress/rewrite.h"

/* Drops the fragment, and escapes what is not ASCII, as browsers do. */
static int clean_url(const char *url, struct buffer *out, struct wb_error *err) {
    for (const char *at = url; *at && *at != '#'; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == ' ' || iscntrl(byte))
            return wb_fail(err, WB_INVALID, "the URL holds a blank or a control character");
        if (isascii(byte))
            buffer_append(out, at, 1);
        else
            buffer_printf(out, "%%%02X", byte);
    }
    return 0;
}

static int write_header(const char *name, const char *value, const char *length, struct buffer *out,
                        struct wb_error *err) {
    if (!field_name_is_valid(name))
        return wb_fail(err, WB_INVALID, "a header's name is not a token");
    if (!field_value_is_valid(value))
        return wb_fail(err, WB_INVALID, "the header %s holds a control character", name);
    if (strcasecmp(name, "Transfer-Encoding") == 0 || strcasecmp(name, "Upgrade") == 0)
        return wb_fail(err, WB_INVALID, "the header %s cannot be set", name);
    if (strcasecmp(name, "Content-Length") != 0)
        buffer_printf(out, "%s: %s\r\n", name, value);
    else if (!text_equal(value, length))
        return wb_fail(err, WB_INVALID, "the header %s is not the body's length", name);
    return 0;
}

static int write_headers(const struct fetch_request *request, const char *method, const char *host,
                         struct buffer *out, struct wb_error *err) {
    static const char *const with_body[] = { "POST", "PUT", "PATCH", NULL };
    const struct strings *headers = request->headers ? request->headers : &(struct strings){ 0 };
    AUTO_FREE char *length = xasprintf("%zu", request->body_size);
    if (!fields_find(headers, "Host"))
        buffer_printf(out, "Host: %s\r\n", host);
    if (!fields_find(headers, "User-Agent")) /* some APIs refuse a request with none */
        buffer_puts(out, "User-Agent: warmbox/" WARMBOX_VERSION "\r\n");
    for (size_t i = 0; i + 1 < headers->count; i += 2)
        if (write_header(headers->items[i], headers->items[i + 1], length, out, err) < 0)
            return -1;
    if (request->body_size > 0 || text_index(method, with_body) >= 0)
        buffer_printf(out, "Content-Length: %s\r\n", length);
    buffer_puts(out, "Connection: close\r\n\r\n");
    return 0;
}

/* Reads it as the relay will, so that the caller learns at once what is wrong. */
static int proofread(const struct buffer *head, struct wb_error *err) {
    AUTO_BUFFER struct buffer copy = { 0 };
    struct message request;
    struct aim aim = { 0 };
    buffer_append(&copy, head->data, head->size);
    message_init(&request, HTTP_REQUEST);
    enum message_step step = message_read(&request, &copy, err);
    if (step == MESSAGE_MORE)
        wb_fail(err, WB_INVALID, "the request is not HTTP");
    int status = step == MESSAGE_HEAD ? request_vet(&request, NULL, &aim, err) : -1;
    if (status < 0 && err->code == WB_FORBIDDEN)
        wb_fail(err, WB_INVALID, "the header Host is not the URL's host");
    aim_done(&aim);
    message_done(&request);
    return status;
}

int compose_head(const struct fetch_request *request, struct buffer *out, struct wb_error *err) {
    AUTO_FREE char *method = xstrdup(request->method ? request->method : "GET");
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!field_name_is_valid(method) || text_equal(method, "CONNECT"))
        return wb_fail(err, WB_INVALID, "the method is not one that can be fetched");
    AUTO_BUFFER struct buffer url = { 0 };
    if (clean_url(request->url, &url, err) < 0)
        return -1;
    buffer_printf(out, "%s %s HTTP/1.1\r\n", method, buffer_text(&url));
    struct aim aim = { 0 };
    bool failed = aim_at_url(&aim, buffer_text(&url), err) < 0 ||
                  write_headers(request, method, aim.host, out, err) < 0;
    aim_done(&aim);
    return failed ? -1 : proofread(out, err);
}
