#include "egress/mask.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/secret.h"

/* One spelling of a secret, with the state of its search (Knuth, Morris and Pratt). */
struct mask_word {
    char *text;
    size_t size;
    uint32_t *border; /* [n]: the longest proper prefix of the first n bytes that also ends them */
    size_t matched;   /* how many of its bytes the stream ends with */
};

/* Encoders differ in what they escape, and in the case of their digits. */
static const struct escaping {
    enum { PERCENT_UPPER, PERCENT_LOWER, BACKSLASH } style;
    const char *marks; /* those that stay as they are; for BACKSLASH, those that do not */
} escapings[] = {
    { PERCENT_UPPER, "-._~" }, { PERCENT_UPPER, "-._~/" }, { PERCENT_UPPER, "-._~!*'()" },
    { PERCENT_LOWER, "-._~" }, { BACKSLASH, "\"\\" },      { BACKSLASH, "\"\\/" },
};

static char *escape(const char *secret, const struct escaping *escaping) {
    char *escaped = xcalloc(3 * strlen(secret) + 1, 1), *out = escaped;
    for (const char *at = secret; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool listed = strchr(escaping->marks, byte);
        if (escaping->style == BACKSLASH && listed)
            *out++ = '\\';
        if (escaping->style == BACKSLASH || listed || isalnum(byte))
            *out++ = *at;
        else
            out += snprintf(out, 4, escaping->style == PERCENT_UPPER ? "%%%02X" : "%%%02x", byte);
    }
    return escaped;
}

static size_t advance(const struct mask_word *word, size_t matched, char byte) {
    while (matched > 0 && word->text[matched] != byte)
        matched = word->border[matched];
    return matched + (word->text[matched] == byte);
}

static void add_word(struct mask *mask, const char *text) {
    for (size_t i = 0; i < mask->word_count; i++)
        if (strcmp(mask->words[i].text, text) == 0)
            return;
    struct mask_word word = { .text = xstrdup(text), .size = strlen(text) };
    word.border = xcalloc(word.size + 1, sizeof *word.border);
    for (size_t n = 1; n < word.size; n++)
        word.border[n + 1] = (uint32_t)advance(&word, word.border[n], text[n]);
    mask->words = xrealloc(mask->words, (mask->word_count + 1) * sizeof word);
    mask->words[mask->word_count++] = word;
}

void mask_add(struct mask *mask, const char *secret) {
    if (!*secret)
        return;
    add_word(mask, secret);
    for (size_t i = 0; i < COUNT_OF(escapings); i++) {
        AUTO_SECRET char *escaped = escape(secret, &escapings[i]);
        add_word(mask, escaped);
    }
}

void mask_done(struct mask *mask) {
    for (size_t i = 0; i < mask->word_count; i++) {
        secret_free(mask->words[i].text);
        free(mask->words[i].border);
    }
    free(mask->words);
    secret_buffer_done(&mask->held);
    *mask = (struct mask){ 0 };
}

/* `copy` has the `held` bytes that came before `bytes`, and then those. */
static void strike_out(struct mask_word *word, const char *bytes, size_t size, char *copy,
                       size_t held) {
    size_t struck = 0; /* matches may overlap, and no byte is struck twice */
    for (size_t at = 0; at < size; at++) {
        if (word->matched == 0) {
            const char *start = memchr(bytes + at, word->text[0], size - at);
            if (!start)
                return;
            at = (size_t)(start - bytes);
        }
        word->matched = advance(word, word->matched, bytes[at]);
        if (word->matched < word->size)
            continue;
        size_t end = held + at + 1, length = MIN(word->size, end - struck);
        memset(copy + end - length, '*', length);
        struck = end;
        word->matched = word->border[word->size];
    }
}

void mask_feed(struct mask *mask, const char *bytes, size_t size, struct buffer *out) {
    if (size == 0)
        return;
    size_t held = mask->held.size, tail = 0;
    buffer_append(&mask->held, bytes, size);
    for (size_t i = 0; i < mask->word_count; i++) {
        strike_out(&mask->words[i], bytes, size, mask->held.data, held);
        tail = MAX(tail, mask->words[i].matched);
    }
    size_t released = mask->held.size - (tail < MASK_MIN_HELD ? 0 : MIN(tail, mask->held.size));
    buffer_append(out, mask->held.data, released);
    buffer_consume(&mask->held, released);
}

void mask_flush(struct mask *mask, struct buffer *out) {
    buffer_append(out, mask->held.data, mask->held.size);
    secret_buffer_done(&mask->held);
    for (size_t i = 0; i < mask->word_count; i++)
        mask->words[i].matched = 0;
}

void mask_text(struct mask *mask, const char *text, struct buffer *out) {
    mask_feed(mask, text, strlen(text), out);
    mask_flush(mask, out);
}
