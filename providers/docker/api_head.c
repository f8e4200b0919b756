/* A request whose connection goes on as a stream. libcurl would read past the reply's head. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"
#include "providers/docker/api_private.h"

#define MAX_BYTES (16 * KIB) /* of the head, and of a refusal's body */

static int dial(struct docker_exchange *exchange, struct wb_error *err) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    TEXT_COPY(address.sun_path, exchange->socket_path);
    exchange->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (exchange->socket < 0 ||
        connect(exchange->socket, (struct sockaddr *)&address, sizeof address) < 0)
        return docker_exchange_refused(exchange, errno, err);
    return 0;
}

static int await(struct docker_exchange *exchange, short event, struct wb_error *err) {
    struct pollfd watch = { .fd = exchange->socket, .events = event };
    while (poll(&watch, 1, DOCKER_POLL_MS) <= 0)
        if (docker_exchange_check(exchange, err) < 0)
            return -1;
    exchange->heard_ms = clock_steady_ms();
    return 0;
}

/* In HTTP/1.0 a body is never chunked, and ends with the connection. */
static void compose(const struct docker_exchange *exchange, struct buffer *request) {
    const struct docker_call *call = exchange->call;
    AUTO_BUFFER struct buffer body = { 0 };
    if (call->json)
        json_append(&body, call->json);
    buffer_printf(request, "%s %s HTTP/1.0\r\nHost: docker\r\n", call->method, exchange->url_path);
    if (call->header)
        buffer_printf(request, "%s\r\n", call->header);
    if (text_equal(call->method, "POST"))
        buffer_puts(request, "Connection: Upgrade\r\nUpgrade: tcp\r\n");
    buffer_printf(request, "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                  body.size, buffer_text(&body));
}

static int send_request(struct docker_exchange *exchange, struct wb_error *err) {
    AUTO_BUFFER struct buffer request = { 0 };
    compose(exchange, &request);
    while (request.size > 0) {
        if (await(exchange, POLLOUT, err) < 0)
            return -1;
        ssize_t sent = send(exchange->socket, request.data, request.size, MSG_NOSIGNAL);
        if (sent < 0)
            return docker_exchange_broke(exchange, strerror(errno), err);
        buffer_consume(&request, (size_t)sent);
    }
    return 0;
}

/* Appends at most `size` bytes, and returns how many: 0 at the end. */
static ssize_t receive(struct docker_exchange *exchange, struct buffer *out, size_t size,
                       struct wb_error *err) {
    if (await(exchange, POLLIN, err) < 0)
        return -1;
    ssize_t got = recv(exchange->socket, buffer_reserve(out, size), size, 0);
    if (got < 0)
        return docker_exchange_broke(exchange, strerror(errno), err);
    buffer_commit(out, (size_t)got);
    return got;
}

static bool is_whole(const struct buffer *head) {
    return head->size >= 4 && memcmp(head->data + head->size - 4, "\r\n\r\n", 4) == 0;
}

static int receive_head(struct docker_exchange *exchange, struct wb_error *err) {
    AUTO_BUFFER struct buffer head = { 0 };
    ssize_t got = 1;
    while (got > 0 && !is_whole(&head) && head.size < MAX_BYTES)
        got = receive(exchange, &head, 1, err);
    if (got < 0)
        return -1;
    if (!is_whole(&head) || sscanf(head.data, "HTTP/1.%*1u %3ld", &exchange->call->status) != 1)
        return docker_exchange_broke(exchange, "its reply has no head", err);
    return 0;
}

int docker_exchange_head(struct docker_exchange *exchange, struct wb_error *err) {
    if (dial(exchange, err) < 0 || send_request(exchange, err) < 0 ||
        receive_head(exchange, err) < 0)
        return -1;
    ssize_t got = !docker_status_is_success(exchange->call->status);
    while (got > 0 && exchange->body.size < MAX_BYTES)
        got = receive(exchange, &exchange->body, MAX_BYTES - exchange->body.size, err);
    return got < 0 ? -1 : 0;
}
