/* codec.h: TLS as a function of bytes, with no I/O and no clock. After each call, its user sends
 * what is in `outgoing` and empties it. Every call leaves OpenSSL's error queue empty. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include <warmbox/error.h>

#include "base/buffer.h"

struct codec {
    struct buffer outgoing; /* for the peer */
    struct buffer held;     /* plain text that waits for the handshake */
    bool established;
    bool heard_end, sent_end; /* close_notify */
    struct wb_error failure;  /* once it is set, nothing more passes */

    /* Private. */
    SSL *ssl;
    const char *incoming;
    size_t incoming_size;
    size_t provoked; /* bytes of output that input has caused */
    bool ending;
};

/* Takes `ssl`, which is set to its connect or accept state and has no BIO yet. */
struct codec *codec_new(SSL *ssl);
void codec_free(struct codec *codec); /* accepts NULL */

/* In the handshake, or in the middle of a later message of its kind. Output is held meanwhile. */
bool codec_is_negotiating(const struct codec *codec);

/* Takes all these bytes from the peer, and appends what they say to `plain`. With none, it starts a
 * client's handshake. */
void codec_decode(struct codec *codec, const char *bytes, size_t size, struct buffer *plain);
/* The peer sends no more. Many send no close_notify first, so between records that counts as one.
 */
void codec_decode_end(struct codec *codec);

void codec_encode(struct codec *codec, const void *bytes, size_t size);
void codec_encode_end(struct codec *codec);
