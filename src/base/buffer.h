/* buffer.h: a growing queue of bytes. A zeroed one is empty. Bounding it is its owner's job. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data; /* NULL while nothing is allocated; otherwise data[size] is NUL */
    size_t size;
    size_t consumed, capacity; /* private */
};

/* Frees the bytes and leaves the buffer empty and usable. */
void buffer_done(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_done)))

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
/* Returns room for `size` more bytes, of which `buffer_commit` then keeps some. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
/* Drops bytes from the front, in constant time. */
void buffer_consume(struct buffer *buffer, size_t size);
/* The bytes as a C string; never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Moves the contents out and leaves the buffer empty. */
struct buffer buffer_take(struct buffer *buffer);
