/* tls.h: TLS on top of any stream. */
#pragma once

#include <openssl/ssl.h>
#include <uv.h>

#include "loop/stream.h"

/* Takes both. `ssl` is set to its connect or accept state, and has no BIO yet. The result can be
 * written to at once: nothing leaves before the handshake has succeeded. A failed handshake is
 * `broken`, with the reason. `heard` is what was already read from `carrier`; its size may be 0.
 *
 * Until the handshake has succeeded every write returns false, an empty one too, and `drained` is
 * then the first event. A carrier that ends between records, with no close_notify, gives `end`. */
struct stream *tls_wrap(uv_loop_t *loop, struct stream *carrier, SSL *ssl, const char *heard,
                        size_t heard_size);
