#include "cli/mcp/reader.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_OUTLINE_BYTES (4 * KIB)
#define MAX_ID_BYTES 1024

/* A client waits for ever unless a refusal has its request's id, and some put that after the
 * params. So a line that is too long or malformed is still outlined to its end. */
static void outline(struct mcp_line *line, char byte) {
    size_t depth_before = line->depth;
    if (line->escaped)
        line->escaped = false;
    else if (byte == '"')
        line->in_string = !line->in_string;
    else if (line->in_string)
        line->escaped = byte == '\\';
    else if (byte == '{' || byte == '[')
        line->depth++;
    else if ((byte == '}' || byte == ']') && line->depth > 0)
        line->depth--;
    else if (byte == ',')
        line->values++;
    if ((depth_before < 2 || line->depth < 2) && line->outline.size < MAX_OUTLINE_BYTES)
        buffer_append(&line->outline, &byte, 1);
}

static void extend(struct mcp_line *line, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        outline(line, bytes[i]);
    line->size += size;
    if (line->size <= MCP_MAX_LINE_MIB * MIB)
        buffer_append(&line->text, bytes, size);
}

static void drop_byte_order_mark(struct buffer *text) {
    static const char mark[] = "\xEF\xBB\xBF";
    if (text_starts(buffer_text(text), mark))
        buffer_consume(text, strlen(mark));
}

static json_t *parse(const struct buffer *text, json_error_t *flaw) {
    return json_loadb(buffer_text(text), text->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, flaw);
}

bool rpc_is_id(const json_t *id) {
    return json_is_number(id) || (json_is_string(id) && json_string_length(id) <= MAX_ID_BYTES);
}

static void refuse(struct mcp_reader *reader, enum rpc_code code, const char *message) {
    drop_byte_order_mark(&reader->line.outline);
    json_auto_t *outlined = parse(&reader->line.outline, NULL);
    json_t *id = json_object_get(outlined, "id");
    reader->refuse(reader->data, rpc_is_id(id) ? id : json_null(), code, message);
}

/* NULL unless it is a string with no NUL. */
static const char *word(const json_t *message, const char *name) {
    const json_t *value = json_object_get(message, name);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool is_response(const json_t *message) {
    return !json_object_get(message, "method") &&
           (json_object_get(message, "result") || json_object_get(message, "error"));
}

static const char *fault_of(const json_t *message) {
    const json_t *id = json_object_get(message, "id"), *params = json_object_get(message, "params");
    if (!json_is_object(message))
        return "a message must be one JSON object, and not a batch";
    if (!text_equal(word(message, "jsonrpc"), "2.0"))
        return "jsonrpc: it must be \"2.0\"";
    if (id && !rpc_is_id(id))
        return "id: it must be a number, or a string of up to 1024 bytes";
    if (!word(message, "method"))
        return "method: it must be a string";
    if (params && !json_is_object(params) && !json_is_null(params))
        return "params: it must be an object";
    return NULL;
}

static void read_message(struct mcp_reader *reader) {
    json_error_t flaw;
    json_auto_t *message = parse(&reader->line.text, &flaw);
    json_t *params = json_object_get(message, "params");
    if (!message) {
        AUTO_FREE char *why = xasprintf("the line is not JSON: %s", flaw.text);
        refuse(reader, RPC_PARSE_ERROR, why);
    } else if (!fault_of(message)) {
        reader->handle(reader->data, json_object_get(message, "id"), word(message, "method"),
                       json_is_object(params) ? params : NULL);
    } else if (!is_response(message)) {
        refuse(reader, RPC_INVALID_REQUEST, fault_of(message));
    }
}

void mcp_reader_end(struct mcp_reader *reader) {
    struct mcp_line *line = &reader->line;
    drop_byte_order_mark(&line->text);
    if (line->size > MCP_MAX_LINE_MIB * MIB || line->values > MCP_MAX_VALUES) {
        AUTO_FREE char *why =
            xasprintf("a message may have at most %dMiB and %d values; send the data in parts",
                      MCP_MAX_LINE_MIB, MCP_MAX_VALUES);
        refuse(reader, RPC_INVALID_REQUEST, why);
    } else if (strspn(buffer_text(&line->text), " \t\r") < line->text.size) {
        read_message(reader);
    }
    mcp_reader_done(reader);
}

void mcp_reader_receive(struct mcp_reader *reader, const char *bytes, size_t size) {
    const char *end = bytes + size;
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        extend(&reader->line, bytes, (size_t)(newline - bytes));
        mcp_reader_end(reader);
        bytes = newline + 1;
    }
    extend(&reader->line, bytes, (size_t)(end - bytes));
}

void mcp_reader_done(struct mcp_reader *reader) {
    buffer_done(&reader->line.text);
    buffer_done(&reader->line.outline);
    reader->line = (struct mcp_line){ 0 };
}
