/* capture.h: what is kept of one output stream, addressed by offset.
 *
 * It grows up to its limit. From then on the first half stays, and the second is a ring. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct capture {
    uint64_t limit; /* at least 2; its owner may lower it to `capacity` to stop growth */
    uint64_t total; /* bytes ever written */
    size_t capacity;
    char *bytes;
};

struct span {
    char *bytes;
    size_t size;
};

/* Where the next bytes go. It spares those from offset `hold` on (NEVER for none), so it is empty
 * while a reader lags a whole ring behind. */
struct span capture_room(struct capture *capture, uint64_t hold);
bool capture_has_room(const struct capture *capture, uint64_t hold);

/* The first kept bytes in [*offset, end). Moves `*offset` past any gap, to where they start. */
struct span capture_read(const struct capture *capture, uint64_t *offset, uint64_t end);

/* Frees the bytes. From then on the whole stream is a gap. */
void capture_drop(struct capture *capture);
