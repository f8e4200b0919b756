#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

void text_copy(char *out, size_t size, const char *text) {
    size_t length = strnlen(text, size - 1);
    memmove(out, text, length);
    out[length] = '\0';
}

bool text_equal(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool text_differs(const char *a, const char *b) {
    return a != b && !text_equal(a, b);
}

bool text_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void text_hex(char *out, const void *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        *out++ = digits[*byte >> 4];
        *out++ = digits[*byte & 15];
    }
    *out = '\0';
}

void text_random(char *out, size_t digits) {
    uint8_t bytes[32];
    assert(digits % 2 == 0 && digits / 2 <= sizeof bytes);
    if (getentropy(bytes, digits / 2) < 0)
        abort();
    text_hex(out, bytes, digits / 2);
}

/* Returns how many bytes at `at` are a valid start of a character, which needs `*needed` in all.
 * The ranges are those of table 3-7 in the Unicode standard. */
static size_t valid_prefix(const uint8_t *at, size_t size, size_t *needed) {
    uint8_t lead = at[0];
    *needed = lead < 0xC2 || lead > 0xF4 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (*needed == 1)
        return lead < 0x80;
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t valid = 1;
    for (; valid < MIN(*needed, size) && at[valid] >= low && at[valid] <= high; valid++) {
        low = 0x80;
        high = 0xBF;
    }
    return valid;
}

void text_repair(struct buffer *out, const char *bytes, size_t size) {
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        size_t needed;
        size_t valid = valid_prefix((const uint8_t *)bytes + at, size - at, &needed);
        if (valid < needed) {
            buffer_append(out, bytes + copied, at - copied);
            buffer_puts(out, "\xEF\xBF\xBD");
            copied = at + MAX(valid, 1);
        }
        at += MAX(valid, 1);
    }
    if (copied < size)
        buffer_append(out, bytes + copied, size - copied);
}

size_t text_unfinished(const char *bytes, size_t size) {
    for (size_t tail = 1; tail <= MIN(size, 3); tail++) {
        size_t needed;
        if (valid_prefix((const uint8_t *)bytes + size - tail, tail, &needed) == tail &&
            needed > tail)
            return tail;
    }
    return 0;
}

/* Levenshtein's, ignoring letter case and whatever lies past the length of any real name. */
static size_t distance(const char *a, const char *b) {
    enum { LONGEST = 64 };
    size_t row[LONGEST + 1];
    size_t columns = strnlen(b, LONGEST);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[columns];
}

const char *text_nearest(const char *text, const char *const *names) {
    const char *nearest = NULL;
    for (; *names; names++)
        if (!nearest || distance(text, *names) < distance(text, nearest))
            nearest = *names;
    return nearest;
}

bool text_resembles(const char *text, const char *name) {
    return name && distance(text, name) <= (strlen(name) > 4 ? 2 : 1) + strlen(name) / 12;
}

int text_index(const char *text, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (text_equal(text, names[i]))
            return i;
    return -1;
}
