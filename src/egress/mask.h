/* mask.h: replaces secrets with as many `*`, in bytes that arrive in pieces. It does no I/O, and
 * its time is linear in the bytes. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* A tail that could begin a secret is held back once it is this long. A shorter one tells little,
 * and holding it would stall streams all the time. */
#define MASK_MIN_HELD 4

/* A zeroed one changes nothing. */
struct mask {
    struct mask_word *words;
    size_t word_count;
    struct buffer held;
};

/* Cleanses what it frees. */
void mask_done(struct mask *mask);
/* Masks `secret` as it is, and as URLs and JSON escape it. Not in the middle of a stream. */
void mask_add(struct mask *mask, const char *secret);

/* Appends the next bytes of a stream to `out`, less a tail that it holds. */
void mask_feed(struct mask *mask, const char *bytes, size_t size, struct buffer *out);
/* Ends the stream: appends what is held, and is then ready for another. */
void mask_flush(struct mask *mask, struct buffer *out);
/* Appends a text that is a whole stream. */
void mask_text(struct mask *mask, const char *text, struct buffer *out);
