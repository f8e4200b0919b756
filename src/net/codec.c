#include "net/codec.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>
#include <uv.h>

#include "base/memory.h"
#include "base/units.h"
#include "net/context.h"

#define MAX_PROVOKED MIB /* or a peer that never reads could have us queue alerts without end */

static BIO_METHOD *bio_method;

static int bio_read(BIO *bio, char *bytes, size_t size, size_t *given) {
    struct codec *codec = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *given = MIN(size, codec->incoming_size);
    if (*given == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, codec->incoming, *given);
    codec->incoming += *given;
    codec->incoming_size -= *given;
    return 1;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *taken) {
    struct codec *codec = BIO_get_data(bio);
    buffer_append(&codec->outgoing, bytes, size);
    *taken = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL's memory BIO would cost a copy each way, and keep its largest size for good. */
static void make_bio_method(void) {
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "codec");
    if (!bio_method || !BIO_meth_set_read_ex(bio_method, bio_read) ||
        !BIO_meth_set_write_ex(bio_method, bio_write) ||
        !BIO_meth_set_ctrl(bio_method, bio_control))
        abort();
}

struct codec *codec_new(SSL *ssl) {
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_bio_method);
    struct codec *codec = NEW(struct codec);
    BIO *bio = BIO_new(bio_method);
    if (!bio)
        abort();
    BIO_set_data(bio, codec);
    SSL_set_bio(ssl, bio, bio);
    (void)SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    (void)SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    codec->ssl = ssl;
    return codec;
}

void codec_free(struct codec *codec) {
    if (!codec)
        return;
    SSL_free(codec->ssl);
    buffer_done(&codec->outgoing);
    buffer_done(&codec->held);
    free(codec);
}

static void fail(struct codec *codec, const char *reason) {
    (void)wb_fail(&codec->failure, WB_UPSTREAM, "%s: %s",
                  codec->established ? "TLS failed" : "the TLS handshake failed", reason);
    buffer_done(&codec->held);
}

static void fail_as_openssl_says(struct codec *codec) {
    long verdict = SSL_get_verify_result(codec->ssl);
    const char *reason = tls_take_error();
    if (verdict == X509_V_OK) {
        fail(codec, reason);
        return;
    }
    AUTO_FREE char *distrust =
        xasprintf("the certificate is not trusted: %s", X509_verify_cert_error_string(verdict));
    fail(codec, distrust);
}

bool codec_is_negotiating(const struct codec *codec) {
    return !codec->failure.code && !SSL_is_init_finished(codec->ssl);
}

static bool can_write(const struct codec *codec) {
    return !codec->failure.code && SSL_is_init_finished(codec->ssl);
}

static void write_records(struct codec *codec, const void *bytes, size_t size) {
    size_t written;
    ERR_clear_error();
    if (size > 0 && !SSL_write_ex(codec->ssl, bytes, size, &written))
        fail_as_openssl_says(codec);
}

static void release_held(struct codec *codec) {
    if (!can_write(codec))
        return;
    AUTO_BUFFER struct buffer held = buffer_take(&codec->held);
    write_records(codec, held.data, held.size);
    if (codec->ending && !codec->sent_end) {
        codec->sent_end = true;
        (void)SSL_shutdown(codec->ssl);
        ERR_clear_error();
    }
}

/* Returns why it stopped, as SSL_get_error does. */
static int read_records(struct codec *codec, struct buffer *plain) {
    ERR_clear_error();
    int status = codec->established ? 1 : SSL_do_handshake(codec->ssl);
    codec->established = status == 1;
    while (status == 1) {
        size_t size = 0, room = codec->incoming_size + SSL3_RT_MAX_PLAIN_LENGTH;
        status = SSL_read_ex(codec->ssl, buffer_reserve(plain, room), room, &size);
        buffer_commit(plain, size);
    }
    return SSL_get_error(codec->ssl, status);
}

void codec_decode(struct codec *codec, const char *bytes, size_t size, struct buffer *plain) {
    if (codec->failure.code || codec->heard_end)
        return;
    size_t before = codec->outgoing.size;
    codec->incoming = bytes;
    codec->incoming_size = size;
    int stop = read_records(codec, plain);
    codec->incoming_size = 0;
    codec->provoked += codec->outgoing.size - before;
    if (stop == SSL_ERROR_ZERO_RETURN)
        codec_decode_end(codec);
    else if (stop != SSL_ERROR_WANT_READ)
        fail_as_openssl_says(codec);
    else if (codec->provoked > MAX_PROVOKED)
        fail(codec, "the other side keeps asking for a handshake");
    ERR_clear_error();
    release_held(codec);
}

void codec_decode_end(struct codec *codec) {
    if (codec->failure.code || codec->heard_end)
        return;
    if (!codec->established)
        fail(codec, "the other side closed the connection");
    else if (SSL_has_pending(codec->ssl))
        fail(codec, "the connection closed in the middle of a record");
    else
        codec->heard_end = true;
}

void codec_encode(struct codec *codec, const void *bytes, size_t size) {
    if (codec->ending || codec->failure.code)
        return;
    if (can_write(codec))
        write_records(codec, bytes, size);
    else
        buffer_append(&codec->held, bytes, size);
}

void codec_encode_end(struct codec *codec) {
    codec->ending = true;
    release_held(codec);
}
