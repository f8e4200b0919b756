/* deadline.c: decides when a client has taken too long. */
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "http/connection.h"
#include "loop/timer.h"

#define LINGER_MS (30 * SECOND_MS)
#define SURPLUS_LINGER_MS SECOND_MS
#define PROBE_MS 500 /* between looks at a socket that raises no events */

static uint64_t now_ms(const struct connection *connection) {
    return uv_now(connection->socket.loop);
}

static enum awaited awaited_now(const struct connection *connection) {
    const struct http_request *request = connection->request;
    if (connection->codec && codec_is_negotiating(connection->codec))
        return AWAIT_HANDSHAKE;
    if (connection->state != CONNECTION_OPEN)
        return connection->state == CONNECTION_LINGERING ? AWAIT_CLOSE : AWAIT_NOTHING;
    if (!request)
        return output_is_pending(connection) ? AWAIT_NOTHING : AWAIT_REQUEST;
    if (request->stage == REQUEST_ARRIVING)
        return AWAIT_HEAD;
    bool wanted = request->stage == REQUEST_RELEASED || request_wants_body(request);
    return wanted && !request->complete && !request->switched ? AWAIT_BODY : AWAIT_NOTHING;
}

static uint64_t allowance_ms(const struct connection *connection) {
    const struct http_options *options = &connection->server->options;
    switch (connection->awaited) {
    case AWAIT_REQUEST:
        return options->idle_timeout_ms;
    case AWAIT_HANDSHAKE:
    case AWAIT_HEAD:
        return options->head_timeout_ms;
    case AWAIT_BODY:
        return options->stall_timeout_ms;
    case AWAIT_CLOSE:
        return connection->surplus ? SURPLUS_LINGER_MS : LINGER_MS;
    case AWAIT_NOTHING:
        break;
    }
    return NEVER;
}

void deadline_renew(struct connection *connection) {
    connection->awaited_since_ms = now_ms(connection);
}

/* Until the client is late with what it owes. The clock restarts when that changes. */
static uint64_t time_left_ms(struct connection *connection) {
    enum awaited awaited = awaited_now(connection);
    if (awaited != connection->awaited)
        deadline_renew(connection);
    connection->awaited = awaited;
    uint64_t allowance = allowance_ms(connection);
    uint64_t waited = now_ms(connection) - connection->awaited_since_ms;
    return allowance == NEVER ? NEVER : allowance - MIN(waited, allowance);
}

/* Counted from the last probe, so that a chatty client cannot put the next one off. */
static uint64_t time_to_probe_ms(const struct connection *connection) {
    if (connection->reading && !output_is_pending(connection))
        return NEVER;
    uint64_t period = MIN(PROBE_MS, connection->server->options.stall_timeout_ms);
    uint64_t waited = now_ms(connection) - connection->probed_at_ms;
    return period - MIN(waited, period);
}

void deadline_arm(struct connection *connection) {
    uint64_t left = time_left_ms(connection);
    uint64_t probe = time_to_probe_ms(connection);
    timer_set(connection->timer, MIN(left, probe));
}

static bool reply_has_stalled(struct connection *connection) {
    uint64_t delivered = output_delivered(connection);
    if (delivered != connection->delivered) {
        connection->delivered = delivered;
        connection->delivered_at_ms = now_ms(connection);
    }
    return now_ms(connection) - connection->delivered_at_ms >=
           MAX(connection->server->options.stall_timeout_ms, connection->patience_ms);
}

void http_be_patient(struct http_request *request, uint64_t patience_ms) {
    request->connection->patience_ms = patience_ms;
}

/* Sees the end of the input from behind the bytes that we are not ready to read. */
static bool has_hung_up(const struct connection *connection) {
    struct pollfd socket = { .fd = connection_fd(connection), .events = POLLRDHUP };
    return poll(&socket, 1, 0) > 0;
}

static void probe(struct connection *connection) {
    connection->probed_at_ms = now_ms(connection);
    if (!connection->reading && has_hung_up(connection))
        connection->hung_up = true;
    if (output_is_pending(connection) && reply_has_stalled(connection))
        connection->broken = true;
}

void deadline_enforce(struct connection *connection) {
    static const struct refusal slow_head = { .status = 408,
                                              .code = "timeout",
                                              .message = "the request's head arrived too slowly" };
    static const struct refusal slow_body = { .status = 408,
                                              .code = "timeout",
                                              .message = "the request's body stopped arriving" };
    if (time_to_probe_ms(connection) == 0)
        probe(connection);
    if (time_left_ms(connection) > 0)
        return;
    if (connection->awaited == AWAIT_HEAD)
        connection_refuse(connection, &slow_head);
    else if (connection->awaited == AWAIT_BODY)
        connection_refuse(connection, &slow_body);
    else
        connection_drop(connection);
}
