/* output.c: gets bytes onto the socket. What it does not take at once waits in two buffers, one
 * that libuv is writing and one that grows behind it. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "http/connection.h"

#define HIGH_WATER ((size_t)256 * 1024)
#define PROMPT_WATER (16 * 1024)

static void on_written(uv_write_t *write, int status);

static void write_queued(struct connection *connection) {
    if (connection->sending.size > 0 || connection->queued.size == 0)
        return;
    connection->sending = buffer_take(&connection->queued);
    connection->written += connection->sending.size;
    uv_buf_t all = { .base = connection->sending.data, .len = connection->sending.size };
    if (uv_write(&connection->write, connection_stream(connection), &all, 1, on_written) < 0)
        connection->broken = true;
}

static void on_written(uv_write_t *write, int status) {
    struct connection *connection = write->handle->data;
    buffer_done(&connection->sending);
    if (status < 0)
        connection->broken = true;
    else if (connection->state != CONNECTION_DROPPED)
        write_queued(connection);
    connection_advance(connection);
}

/* Returns how many bytes the socket took. An error is left for the queued write to meet. */
static size_t try_write(struct connection *connection, const uv_buf_t *parts, unsigned count) {
    int taken = uv_try_write(connection_stream(connection), parts, count);
    if (taken < 0)
        return 0;
    connection->written += (size_t)taken;
    return (size_t)taken;
}

void output_transmit(struct connection *connection, const uv_buf_t *parts, unsigned count) {
    bool was_pending = output_is_pending(connection);
    size_t taken = was_pending ? 0 : try_write(connection, parts, count);
    for (unsigned i = 0; i < count; i++) {
        size_t skipped = MIN(taken, parts[i].len);
        taken -= skipped;
        if (skipped < parts[i].len)
            buffer_append(&connection->queued, parts[i].base + skipped, parts[i].len - skipped);
    }
    if (!was_pending && output_is_pending(connection)) {
        connection->delivered_at_ms = uv_now(connection->socket.loop);
        write_queued(connection);
        connection_wake(connection);
    }
}

void output_send(struct connection *connection, const uv_buf_t *parts, unsigned count) {
    if (connection->state == CONNECTION_OPEN)
        (connection->codec ? secure_send : output_transmit)(connection, parts, count);
}

void http_be_prompt(struct http_request *request) {
    (void)setsockopt(connection_fd(request->connection), IPPROTO_TCP, TCP_NOTSENT_LOWAT,
                     &(int){ PROMPT_WATER }, sizeof(int));
}

bool output_is_pending(const struct connection *connection) {
    return connection->sending.size + connection->queued.size > 0;
}

bool output_has_room(const struct connection *connection) {
    size_t held = connection->codec ? connection->codec->held.size : 0;
    return connection->sending.size + connection->queued.size + held < HIGH_WATER;
}

/* The kernel may hold megabytes, so a slow reader can go on for long without a write finishing. */
uint64_t output_delivered(const struct connection *connection) {
    int in_kernel = 0;
    (void)ioctl(connection_fd(connection), SIOCOUTQ, &in_kernel);
    size_t in_libuv = uv_stream_get_write_queue_size((const uv_stream_t *)&connection->socket);
    return connection->written - in_libuv - (uint64_t)in_kernel;
}
