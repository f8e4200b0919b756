/* text.h: strings, and bytes on their way to becoming text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Copies into a char array, truncating. */
#define TEXT_COPY(array, text) text_copy(array, sizeof(array), text)
void text_copy(char *out, size_t size, const char *text);

bool text_equal(const char *a, const char *b);
/* Here two NULLs are the same. */
bool text_differs(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
/* Writes 2 * size digits and a NUL. */
void text_hex(char *out, const void *bytes, size_t size);
/* Writes `digits` (even, at most 64) unguessable hex digits and a NUL. */
void text_random(char *out, size_t digits);

/* Appends `bytes` as valid UTF-8, with U+FFFD for each invalid sequence. */
void text_repair(struct buffer *out, const char *bytes, size_t size);
/* How many bytes at the end begin a character that more bytes could complete: 0 to 3. */
size_t text_unfinished(const char *bytes, size_t size);

/* Whichever of the NULL-terminated `names` is the nearest spelling of `text`; NULL if empty. */
const char *text_nearest(const char *text, const char *const *names);
/* Whether `text` is so near that it is likely a misspelling of `name`, which may be NULL. */
bool text_resembles(const char *text, const char *name);
/* Where `text` stands among the NULL-terminated `names`, or -1. */
int text_index(const char *text, const char *const *names);
