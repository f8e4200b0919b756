/* request.c: turns input into a request. llhttp's callbacks only collect; no handler runs in them.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "http/connection.h"

#define MAX_HEAD_KIB 32
#define MAX_HEAD ((size_t)MAX_HEAD_KIB * 1024)
#define MAX_HEADERS 100

static struct http_request *request_of(const llhttp_t *parser) {
    return ((struct connection *)parser->data)->request;
}

static int on_begin(llhttp_t *parser) {
    struct connection *connection = parser->data;
    connection->request = NEW(struct http_request);
    connection->request->connection = connection;
    return 0;
}

/* Trailers come this way too, and are dropped. */
static int on_text(llhttp_t *parser, const char *bytes, size_t size) {
    struct http_request *request = request_of(parser);
    if (request->stage == REQUEST_ARRIVING)
        buffer_append(&request->head, bytes, size);
    return 0;
}

static int on_text_end(llhttp_t *parser) {
    return on_text(parser, "", 1);
}

static int on_value_end(llhttp_t *parser) {
    struct http_request *request = request_of(parser);
    if (request->stage != REQUEST_ARRIVING)
        return 0;
    while (isblank((unsigned char)request->head.data[request->head.size - 1]))
        request->head.size--;
    request->header_count++;
    return on_text_end(parser);
}

static int on_head_end(llhttp_t *parser) {
    struct http_request *request = request_of(parser);
    request->stage = REQUEST_ARRIVED;
    request->method = llhttp_method_name(parser->method);
    request->content_length = parser->flags & F_CONTENT_LENGTH ? parser->content_length : 0;
    request->legacy = parser->http_minor == 0;
    request->keep_alive = llhttp_should_keep_alive(parser);
    parser->upgrade = 0; /* an offer to change protocols is left to the handler */
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
    buffer_append(&request_of(parser)->body, bytes, size);
    if (size > 0)
        deadline_renew(parser->data);
    return 0;
}

static int on_end(llhttp_t *parser) {
    request_of(parser)->complete = true;
    request_of(parser)->awaits_continue = false;
    return HPE_PAUSED;
}

void request_parser_init(struct connection *connection) {
    static const llhttp_settings_t settings = {
        .on_message_begin = on_begin,
        .on_url = on_text,
        .on_url_complete = on_text_end,
        .on_header_field = on_text,
        .on_header_field_complete = on_text_end,
        .on_header_value = on_text,
        .on_header_value_complete = on_value_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    llhttp_init(&connection->parser, HTTP_REQUEST, &settings);
    connection->parser.data = connection;
}

static int malformed(struct refusal *refusal, const char *why) {
    *refusal = (struct refusal){ .status = 400, .code = "invalid" };
    (void)snprintf(refusal->message, sizeof refusal->message, "malformed HTTP request: %s", why);
    return -1;
}

static int oversized(struct refusal *refusal) {
    *refusal = (struct refusal){ .status = 431, .code = "too_large" };
    (void)snprintf(refusal->message, sizeof refusal->message,
                   "a request's head may have at most %d KiB and %d headers", MAX_HEAD_KIB,
                   MAX_HEADERS);
    return -1;
}

/* In place. Unlike libcurl's decoder, it refuses a bad escape. */
static bool unescape(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        if (*in != '%') {
            *out = (char)(*in == '+' ? ' ' : *in);
            continue;
        }
        if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
            return false;
        *out = (char)strtoul((char[]){ in[1], in[2], '\0' }, NULL, 16);
        if (!*out)
            return false;
        in += 2;
    }
    *out = '\0';
    return true;
}

static bool split_query(struct http_request *request, char *query) {
    size_t most = 1;
    for (const char *at = query; at && *at; at++)
        most += *at == '&';
    struct http_parameter *next = request->parameters = xcalloc(most + 1, sizeof *next);
    while (query) {
        char *value = strsep(&query, "&");
        if (!*value)
            continue;
        char *name = strsep(&value, "=");
        if (!unescape(name) || (value && !unescape(value)))
            return false;
        *next++ = (struct http_parameter){ .name = name, .value = value ? value : "" };
    }
    return true;
}

/* A client that takes us for a proxy puts the scheme and the host first. */
static const char *without_origin(const char *target) {
    const char *origin = *target == '/' ? NULL : strstr(target, "://");
    if (!origin)
        return target;
    const char *path = strchr(origin + strlen("://"), '/');
    return path ? path : "/";
}

static int interpret_head(struct http_request *request, struct refusal *refusal) {
    if (request->connection->parser.http_major != 1)
        return malformed(refusal, "only HTTP/1.1 and HTTP/1.0 are served");
    request->headers = request->head.data + strlen(request->head.data) + 1;
    char *query = request->head.data;
    request->path = without_origin(strsep(&query, "?"));
    request->raw_query = query ? xasprintf("?%s", query) : NULL;
    if (!split_query(request, query))
        return malformed(refusal, "the query holds %00, or a % without two hex digits");
    const char *coding = http_header(request, "Transfer-Encoding");
    if (coding && strcasecmp(coding, "chunked") != 0)
        return malformed(refusal, "the only Transfer-Encoding that is served is chunked");
    const char *expect = http_header(request, "Expect");
    request->awaits_continue =
        !request->legacy && expect && strcasecmp(expect, "100-continue") == 0;
    return 0;
}

/* Runs the parser until it pauses, or has had `most` bytes. */
static int feed(struct connection *connection, size_t most, struct refusal *refusal) {
    llhttp_t *parser = &connection->parser;
    const char *bytes = buffer_text(&connection->input);
    size_t size = MIN(connection->input.size, most);
    llhttp_errno_t status = llhttp_execute(parser, bytes, size);
    if (status == HPE_PAUSED) {
        size = (size_t)(llhttp_get_error_pos(parser) - bytes);
        llhttp_resume(parser);
    } else if (status != HPE_OK) {
        return malformed(refusal, llhttp_get_error_reason(parser));
    }
    buffer_consume(&connection->input, size);
    return 0;
}

static int parse_head(struct connection *connection, struct refusal *refusal) {
    size_t before = connection->input.size;
    size_t seen = connection->request ? connection->request->head_size : 0;
    if (feed(connection, MAX_HEAD - seen, refusal) < 0)
        return -1;
    struct http_request *request = connection->request;
    if (!request) /* only the blank lines that may come between requests */
        return 0;
    request->head_size += before - connection->input.size;
    if (request->header_count > MAX_HEADERS)
        return oversized(refusal);
    if (request->stage == REQUEST_ARRIVING)
        return request->head_size < MAX_HEAD ? 0 : oversized(refusal);
    if (interpret_head(request, refusal) < 0)
        return -1;
    /* Even with no input left: the parser has yet to say whether a body follows. */
    return feed(connection, READ_SIZE, refusal);
}

int request_parse(struct connection *connection, struct refusal *refusal) {
    struct http_request *request = connection->request;
    if (!request || request->stage == REQUEST_ARRIVING)
        return parse_head(connection, refusal);
    if (!request->switched)
        return feed(connection, READ_SIZE, refusal);
    AUTO_BUFFER struct buffer bytes = buffer_take(&connection->input);
    buffer_append(&request->body, bytes.data, bytes.size);
    return 0;
}

void request_free(struct http_request *request) {
    if (!request)
        return;
    buffer_done(&request->head);
    buffer_done(&request->body);
    buffer_done(&request->reply_headers);
    free(request->raw_query);
    free(request->parameters);
    free(request);
}

bool request_wants_body(const struct http_request *request) {
    return !request->paused && (request->events.body || request->events.end);
}

const char *http_method(const struct http_request *request) {
    return request->method;
}

const char *http_path(const struct http_request *request) {
    return request->path;
}

const char *http_header(const struct http_request *request, const char *name) {
    const char *field = request->headers;
    for (size_t i = 0; i < request->header_count; i++) {
        const char *value = field + strlen(field) + 1;
        if (strcasecmp(field, name) == 0)
            return value;
        field = value + strlen(value) + 1;
    }
    return NULL;
}

struct strings http_fields(const struct http_request *request) {
    struct strings fields = { 0 };
    for (const char *at = request->headers; fields.count < 2 * request->header_count;
         at += strlen(at) + 1)
        strings_push(&fields, xstrdup(at));
    return fields;
}

bool http_is_secure(const struct http_request *request) {
    return request->connection->codec;
}

const char *http_raw_query(const struct http_request *request) {
    return request->raw_query ? request->raw_query : "";
}

uint64_t http_content_length(const struct http_request *request) {
    return request->content_length;
}

const struct http_parameter *http_parameters(const struct http_request *request) {
    return request->parameters;
}

const char *http_query(const struct http_request *request, const char *name) {
    for (const struct http_parameter *parameter = request->parameters; parameter->name; parameter++)
        if (strcmp(parameter->name, name) == 0)
            return parameter->value;
    return NULL;
}

void http_watch(struct http_request *request, const struct http_events *events, void *data) {
    request->events = *events;
    request->data = data;
    connection_wake(request->connection);
}

void http_pause(struct http_request *request, bool paused) {
    request->paused = paused;
    connection_wake(request->connection);
}
