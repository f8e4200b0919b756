/* reader.h: reads JSON-RPC 2.0 with one message on each line. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"

#define MCP_MAX_LINE_MIB 16
#define MCP_MAX_VALUES 100000

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
};

/* Whether it may stand for a request: a number, or a short string. */
bool rpc_is_id(const json_t *id);

/* What a callback is given lasts until it returns. */
struct mcp_reader {
    /* `id` is NULL for a notification. `params` is an object, or NULL. */
    void (*handle)(void *data, json_t *id, const char *method, json_t *params);
    /* `id` is JSON's null if the line shows none. */
    void (*refuse)(void *data, json_t *id, enum rpc_code code, const char *message);
    void *data;

    struct mcp_line {          /* private */
        struct buffer text;    /* only up to the limit */
        struct buffer outline; /* the same, with whatever is nested left out */
        size_t size, values, depth;
        bool in_string, escaped;
    } line;
};

/* Takes the bytes in pieces of any size. Blank lines and responses are passed over. */
void mcp_reader_receive(struct mcp_reader *reader, const char *bytes, size_t size);
/* Reads a last line that has no line break. */
void mcp_reader_end(struct mcp_reader *reader);
void mcp_reader_done(struct mcp_reader *reader);
