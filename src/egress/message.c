/* message.c: some versions of llhttp are more lenient than a proxy may be, so whatever two parsers
 * could read differently is checked again here. */
#include "egress/message.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

const char *fields_find(const struct strings *fields, const char *name) {
    for (size_t i = 0; i + 1 < fields->count; i += 2)
        if (strcasecmp(fields->items[i], name) == 0)
            return fields->items[i + 1];
    return NULL;
}

size_t fields_count(const struct strings *fields, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i += 2)
        count += strcasecmp(fields->items[i], name) == 0;
    return count;
}

bool field_name_is_valid(const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *name;
}

static bool has_control(const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)bytes[i]) && bytes[i] != '\t')
            return true;
    return false;
}

bool field_value_is_valid(const char *value) {
    return !has_control(value, strlen(value));
}

static int refuse(llhttp_t *parser, const char *why) {
    llhttp_set_error_reason(parser, why);
    return HPE_USER;
}

static int collect(llhttp_t *parser, struct buffer *into, const char *bytes, size_t size) {
    if (has_control(bytes, size))
        return refuse(parser, "A control character");
    buffer_append(into, bytes, size);
    return 0;
}

static int on_line(llhttp_t *parser, const char *bytes, size_t size) {
    return collect(parser, &((struct message *)parser->data)->line, bytes, size);
}

static int on_text(llhttp_t *parser, const char *bytes, size_t size) {
    return collect(parser, &((struct message *)parser->data)->text, bytes, size);
}

static int keep_text(struct message *message, size_t size) {
    strings_push(message->has_head ? &message->trailers : &message->headers,
                 xstrndup(buffer_text(&message->text), size));
    buffer_consume(&message->text, message->text.size);
    return 0;
}

static int on_name_end(llhttp_t *parser) {
    struct message *message = parser->data;
    return keep_text(message, message->text.size);
}

static int on_value_end(llhttp_t *parser) {
    struct message *message = parser->data;
    size_t size = message->text.size;
    while (size > 0 && isblank((unsigned char)message->text.data[size - 1]))
        size--;
    return keep_text(message, size);
}

static enum framing framing_of(const struct message *message) {
    int status = message->status;
    if (message->answers_head || status / 100 == 1 || status == 204 || status == 304)
        return FRAMING_NONE;
    if (message->parser.flags & F_CHUNKED)
        return FRAMING_CHUNKED;
    if (message->parser.flags & F_CONTENT_LENGTH)
        return FRAMING_LENGTH;
    return message->parser.type == HTTP_REQUEST ? FRAMING_NONE : FRAMING_CLOSE;
}

static int on_head_end(llhttp_t *parser) {
    struct message *message = parser->data;
    message->has_head = true;
    message->method = parser->type == HTTP_REQUEST ? llhttp_method_name(parser->method) : NULL;
    message->status = parser->status_code;
    message->legacy = parser->http_minor == 0;
    message->framing = framing_of(message);
    message->length = parser->content_length;
    if (message->framing == FRAMING_NONE)
        parser->flags |= F_SKIPBODY;
    message->keep_alive = llhttp_should_keep_alive(parser);
    parser->upgrade = 0; /* the caller decides what follows this message */
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
    buffer_append(&((struct message *)parser->data)->body, bytes, size);
    return 0;
}

static int on_end(llhttp_t *parser) {
    ((struct message *)parser->data)->ended = true;
    return HPE_PAUSED;
}

void message_init(struct message *message, llhttp_type_t type) {
    static const llhttp_settings_t settings = {
        .on_url = on_line,
        .on_status = on_line,
        .on_header_field = on_text,
        .on_header_field_complete = on_name_end,
        .on_header_value = on_text,
        .on_header_value_complete = on_value_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    *message = (struct message){ 0 };
    llhttp_init(&message->parser, type, &settings);
    message->parser.data = message;
}

void message_done(struct message *message) {
    buffer_done(&message->line);
    buffer_done(&message->body);
    buffer_done(&message->text);
    strings_done(&message->headers);
    strings_done(&message->trailers);
}

void message_skip(struct message *message) {
    bool answers_head = message->answers_head;
    message_done(message);
    message_init(message, HTTP_RESPONSE);
    message->answers_head = answers_head;
}

bool message_has_begun(const struct message *message) {
    return message->has_head || message->overhead > 0;
}

bool message_has_body(const struct message *message) {
    return message->framing == FRAMING_LENGTH ? message->length > 0
                                              : message->framing != FRAMING_NONE;
}

static int check_names(const struct strings *fields, struct wb_error *err) {
    for (size_t i = 0; i < fields->count; i += 2)
        if (!field_name_is_valid(fields->items[i]))
            return wb_fail(err, WB_INVALID, "a header's name is not a token");
    return fields->count % 2 ? wb_fail(err, WB_INVALID, "a header has no value") : 0;
}

static int check_head(const struct message *message, struct wb_error *err) {
    const struct strings *headers = &message->headers;
    if (message->parser.http_major != 1)
        return wb_fail(err, WB_INVALID, "only HTTP/1.1 and HTTP/1.0 pass");
    if (check_names(headers, err) < 0)
        return -1;
    const char *coding = fields_find(headers, "Transfer-Encoding");
    if (!coding)
        return 0;
    if (fields_find(headers, "Content-Length"))
        return wb_fail(err, WB_INVALID, "it has both Transfer-Encoding and Content-Length");
    if (strcasecmp(coding, "chunked") != 0 || !(message->parser.flags & F_CHUNKED) ||
        fields_count(headers, "Transfer-Encoding") > 1 || (message->method && message->legacy))
        return wb_fail(err, WB_INVALID, "the only Transfer-Encoding is chunked, in HTTP/1.1");
    return 0;
}

static bool has_folded_line(struct message *message, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; message->last_byte = bytes[i++])
        if (message->last_byte == '\n' && isblank((unsigned char)bytes[i]))
            return true;
    return false;
}

static int check_size(const struct message *message, struct wb_error *err) {
    if (message->overhead < MESSAGE_MAX_HEAD &&
        MAX(message->headers.count, message->trailers.count) / 2 <= MESSAGE_MAX_FIELDS)
        return 0;
    return wb_fail(err, WB_TOO_LARGE, "a head or a trailer may have at most %d KiB and %d fields",
                   MESSAGE_MAX_HEAD_KIB, MESSAGE_MAX_FIELDS);
}

/* Runs the parser over as much as cannot take it past its bounds. */
static enum message_step read_some(struct message *message, struct buffer *input,
                                   struct wb_error *err) {
    llhttp_t *parser = &message->parser;
    bool in_head = !message->has_head;
    const char *bytes = buffer_text(input);
    size_t size = MIN(input->size, MESSAGE_MAX_HEAD - message->overhead), had = message->body.size;
    llhttp_errno_t status = llhttp_execute(parser, bytes, size);
    if (status != HPE_OK && status != HPE_PAUSED)
        return wb_fail(err, WB_INVALID, "%s", llhttp_get_error_reason(parser));
    bool paused = status == HPE_PAUSED;
    if (paused) {
        size = (size_t)(llhttp_get_error_pos(parser) - bytes);
        llhttp_resume(parser);
    }
    if (in_head && parser->type == HTTP_REQUEST && has_folded_line(message, bytes, size))
        return wb_fail(err, WB_INVALID, "a header is folded over two lines");
    buffer_consume(input, size);
    message->overhead = paused || message->body.size > had ? 0 : message->overhead + size;
    if (check_size(message, err) < 0)
        return MESSAGE_BAD;
    if (!paused)
        return MESSAGE_MORE;
    if (in_head)
        return check_head(message, err) < 0 ? MESSAGE_BAD : MESSAGE_HEAD;
    return check_names(&message->trailers, err) < 0 ? MESSAGE_BAD : MESSAGE_END;
}

enum message_step message_read(struct message *message, struct buffer *input,
                               struct wb_error *err) {
    enum message_step step;
    do
        step = read_some(message, input, err);
    while (step == MESSAGE_MORE && input->size > 0);
    return step;
}
