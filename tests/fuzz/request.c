/* The API server's parser, on a connection that has no socket. */
#include "fuzz/fuzz.h"
#include "http/connection.h"

static void note_request(const struct http_request *request, struct buffer *out) {
    const char *path = http_path(request), *host = http_header(request, "host");
    REQUIRE(!strpbrk(path, "? \r\n") && (!host || !strpbrk(host, "\r\n")));
    REQUIRE(request->body.size == http_content_length(request) ||
            http_header(request, "Transfer-Encoding"));
    buffer_printf(out, "%s %s %s %d\n", http_method(request), path, host ? host : "",
                  request->keep_alive);
    for (const struct http_parameter *each = http_parameters(request); each->name; each++) {
        REQUIRE(http_query(request, each->name));
        buffer_printf(out, "%s=%s\n", each->name, each->value);
    }
    buffer_append(out, request->body.data, request->body.size);
}

/* Returns 1 while another request may follow, 0 after the last, or -1. */
static int take_requests(struct connection *connection, struct buffer *out) {
    while (connection->input.size > 0) {
        struct refusal refusal = { 0 };
        if (request_parse(connection, &refusal) < 0) {
            REQUIRE((refusal.status == 400 || refusal.status == 431) && *refusal.message);
            return -1;
        }
        struct http_request *request = connection->request;
        if (!request || !request->complete)
            continue;
        note_request(request, out);
        if (!request->keep_alive)
            return 0;
        request_free(request);
        connection->request = NULL;
    }
    return 1;
}

static bool parse_requests(struct input input, size_t step, struct buffer *out) {
    static uv_loop_t stopped_clock;
    struct connection connection = { .socket.loop = &stopped_clock };
    request_parser_init(&connection);
    int more = 1;
    while (more > 0 && input.size > 0) {
        struct input piece = take_bytes(&input, step);
        buffer_append(&connection.input, piece.bytes, piece.size);
        more = take_requests(&connection, out);
    }
    bool whole = more == 0 || (more > 0 && !connection.request);
    request_free(connection.request);
    buffer_done(&connection.input);
    return whole;
}

bool fuzz_request(struct input input) {
    return parse_in_any_pieces(parse_requests, input, NULL);
}
