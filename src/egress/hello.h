/* hello.h: finds the server's name in a TLS ClientHello (RFC 8446 and RFC 6066). Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "allow/place.h"
#include "base/buffer.h"

#define HELLO_MAX_SIZE ((size_t)64 * 1024) /* with the headers of its records */

/* Starts zeroed, but for `second`. */
struct hello {
    bool second;          /* the server has asked for it, so other records may come first */
    size_t size;          /* of the whole records that were read */
    char name[HOST_SIZE]; /* once it is whole; empty if it gives none */
    struct buffer message;
};

enum hello_state { HELLO_PARTIAL, HELLO_WHOLE, HELLO_MALFORMED };

void hello_done(struct hello *hello);
/* `bytes` are all that have come so far, and each record is read once. Only while it is partial.
 * One that a server could read in another way, such as with two names, is malformed. */
enum hello_state hello_read(struct hello *hello, const char *bytes, size_t size);
/* Whether a whole hello is meant for `place`. Only an address needs no name. */
bool hello_names(const struct hello *hello, const struct place *place);

enum hello_answer { ANSWER_PARTIAL, ANSWER_RETRY, ANSWER_FINAL };

/* Whether a server's first bytes are a HelloRetryRequest, after which a second hello counts. */
enum hello_answer hello_read_answer(const char *bytes, size_t size);
