#include "wire/frame.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

static void give_up(struct reader *in) {
    in->failed = true;
    in->left = 0;
}

uint64_t get_number(struct reader *in, size_t width) {
    assert(width <= sizeof(uint64_t));
    if (in->left < width) {
        give_up(in);
        return 0;
    }
    uint64_t value = 0;
    memcpy(&value, in->at, width);
    in->at += width;
    in->left -= width;
    return le64toh(value);
}

unsigned get_choice(struct reader *in, unsigned max) {
    uint64_t value = get_number(in, 1);
    if (value <= max)
        return (unsigned)value;
    give_up(in);
    return 0;
}

const char *get_string(struct reader *in) {
    const char *text = in->at;
    const char *end = in->left ? memchr(text, '\0', in->left) : NULL;
    if (!end) {
        give_up(in);
        return "";
    }
    in->left -= (size_t)(end + 1 - text);
    in->at = end + 1;
    return text;
}

void put_number(struct buffer *out, uint64_t value, size_t width) {
    assert(width <= sizeof value);
    value = htole64(value);
    buffer_append(out, &value, width);
}

void put_string(struct buffer *out, const char *text) {
    buffer_append(out, text, strlen(text) + 1);
}

long frame_peek(const struct buffer *in, size_t limit, struct frame *frame) {
    if (in->size < FRAME_HEAD_SIZE)
        return 0;
    struct reader head = { .at = in->data, .left = in->size };
    size_t size = get_number(&head, 4);
    frame->channel = (uint32_t)get_number(&head, 4);
    frame->type = (uint8_t)get_number(&head, 1);
    if (size > limit)
        return -1;
    if (size > head.left)
        return 0;
    frame->payload = (struct reader){ .at = head.at, .left = size };
    return (long)(FRAME_HEAD_SIZE + size);
}

void frame_put_head(struct buffer *out, uint32_t channel, uint8_t type, size_t size) {
    put_number(out, size, 4);
    put_number(out, channel, 4);
    put_number(out, type, 1);
}

size_t frame_begin(struct buffer *out, uint32_t channel, uint8_t type) {
    size_t begun = out->size;
    frame_put_head(out, channel, type, 0);
    return begun;
}

void frame_end(struct buffer *out, size_t begun) {
    uint32_t size = htole32((uint32_t)(out->size - begun - FRAME_HEAD_SIZE));
    memcpy(out->data + begun, &size, sizeof size);
}

void frame_undo(struct buffer *out, size_t begun) {
    out->size = begun;
    out->data[begun] = '\0';
}

void frame_put_number(struct buffer *out, uint32_t channel, uint8_t type, uint64_t value) {
    size_t begun = frame_begin(out, channel, type);
    put_number(out, value, 8);
    frame_end(out, begun);
}
