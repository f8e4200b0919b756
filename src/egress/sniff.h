/* sniff.h: tells from a client's first bytes what it speaks. Pure. */
#pragma once

#include <stddef.h>

enum protocol {
    PROTOCOL_UNKNOWN, /* so far */
    PROTOCOL_TLS,
    PROTOCOL_HTTP, /* it has begun a request line of HTTP/1.x */
    PROTOCOL_OTHER,
};

/* Starts zeroed. */
struct sniff {
    enum { SNIFF_BLANK, SNIFF_METHOD, SNIFF_TARGET, SNIFF_VERSION } part;
    size_t seen, part_size;
};

/* `bytes` are all that have come so far, and each is looked at once. Not after it has told. */
enum protocol sniff_read(struct sniff *sniff, const char *bytes, size_t size);
