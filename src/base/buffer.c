#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static char *allocation(const struct buffer *buffer) {
    return buffer->data ? buffer->data - buffer->consumed : NULL;
}

void buffer_done(struct buffer *buffer) {
    free(allocation(buffer));
    *buffer = (struct buffer){ 0 };
}

char *buffer_reserve(struct buffer *buffer, size_t size) {
    size_t needed = buffer->size + size + 1;
    if (buffer->data && buffer->consumed + needed <= buffer->capacity)
        return buffer->data + buffer->size;

    char *start = allocation(buffer);
    if (start && buffer->consumed)
        memmove(start, buffer->data, buffer->size);
    /* Room for as much again, so that neither moving nor growing is repeated soon. */
    if (!start || needed + buffer->size > buffer->capacity) {
        buffer->capacity = needed + buffer->size + 64;
        start = xrealloc(start, buffer->capacity);
    }
    buffer->data = start;
    buffer->consumed = 0;
    start[buffer->size] = '\0';
    return start + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size) {
    assert(buffer->consumed + buffer->size + size < buffer->capacity);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer_commit(buffer, size);
}

void buffer_puts(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    assert(length >= 0);
    va_start(args, format);
    (void)vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, args);
    va_end(args);
    buffer_commit(buffer, (size_t)length);
}

void buffer_consume(struct buffer *buffer, size_t size) {
    assert(size <= buffer->size);
    if (size == 0)
        return;
    buffer->data += size;
    buffer->consumed += size;
    buffer->size -= size;
}

const char *buffer_text(const struct buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

struct buffer buffer_take(struct buffer *buffer) {
    struct buffer taken = *buffer;
    *buffer = (struct buffer){ 0 };
    return taken;
}
