/* secure.c: puts TLS between a connection's socket and the rest of the server. */
#include "http/connection.h"

void secure_begin(struct connection *connection, SSL_CTX *context) {
    SSL *ssl = SSL_new(context);
    if (!ssl)
        abort();
    SSL_set_accept_state(ssl);
    connection->codec = codec_new(ssl);
}

static void transmit(struct connection *connection) {
    AUTO_BUFFER struct buffer records = buffer_take(&connection->codec->outgoing);
    if (records.size > 0)
        output_transmit(connection, &(uv_buf_t){ .base = records.data, .len = records.size }, 1);
    if (connection->codec->failure.code) {
        connection->broken = true;
        connection_wake(connection);
    }
}

/* In the clear, which is all that this client can read. */
static void refuse_plain(struct connection *connection) {
    static const struct refusal plain = { .status = 400,
                                          .code = "invalid",
                                          .message = "this port takes only TLS; use https://" };
    codec_free(connection->codec);
    connection->codec = NULL;
    if (connection->state == CONNECTION_OPEN)
        connection_refuse(connection, &plain);
}

void secure_receive(struct connection *connection) {
    AUTO_BUFFER struct buffer records = buffer_take(&connection->records);
    if (records.size == 0 || connection->state == CONNECTION_LINGERING)
        return;
    if (!connection->greeted && records.data[0] != SSL3_RT_HANDSHAKE) {
        refuse_plain(connection);
        return;
    }
    connection->greeted = true;
    codec_decode(connection->codec, records.data, records.size, &connection->input);
    connection->hung_up |= connection->codec->heard_end;
    transmit(connection);
}

void secure_send(struct connection *connection, const uv_buf_t *parts, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        codec_encode(connection->codec, parts[i].base, parts[i].len);
    transmit(connection);
}

bool secure_end(struct connection *connection) {
    codec_encode_end(connection->codec);
    transmit(connection);
    return connection->codec->sent_end;
}
