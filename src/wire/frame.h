/* frame.h: frames and their fields. A frame is its payload's size (4 bytes), a channel (4) and a
 * type (1), then the payload. Numbers are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#define FRAME_HEAD_SIZE 9
#define FRAME_MAX_TO_AGENT (4 * 1024 * 1024) /* holds a command line and its environment */
#define FRAME_MAX_TO_DAEMON (128 * 1024)

/* Reads fields. Reading past the end, or a value out of range, gives zeros and sets `failed`, so a
 * caller checks once, after its last field. */
struct reader {
    const char *at;
    size_t left;
    bool failed;
};

uint64_t get_number(struct reader *in, size_t width);
/* One byte that is at most `max`. */
unsigned get_choice(struct reader *in, unsigned max);
/* Points into the frame, which holds its NUL. Never NULL. */
const char *get_string(struct reader *in);

void put_number(struct buffer *out, uint64_t value, size_t width);
void put_string(struct buffer *out, const char *text);

struct frame {
    uint32_t channel;
    uint8_t type;
    struct reader payload;
};

/* Returns the size of the whole frame at the front of `in`, 0 while it is incomplete, or -1 if its
 * payload would be larger than `limit`. */
long frame_peek(const struct buffer *in, size_t limit, struct frame *frame);

/* Fields are put between these two calls; the first one's result goes to the second. */
size_t frame_begin(struct buffer *out, uint32_t channel, uint8_t type);
void frame_end(struct buffer *out, size_t begun);
/* In place of frame_end: takes the frame back. */
void frame_undo(struct buffer *out, size_t begun);
/* For a payload that the caller sends from elsewhere. */
void frame_put_head(struct buffer *out, uint32_t channel, uint8_t type, size_t size);
/* A whole frame whose payload is one number of 8 bytes. */
void frame_put_number(struct buffer *out, uint32_t channel, uint8_t type, uint64_t value);
