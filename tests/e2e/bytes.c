#include <openssl/evp.h>
#include <openssl/sha.h>

#include "harness.h"

static void release_buffer(void *buffer) {
    buffer_done(buffer);
    free(buffer);
}

struct buffer *kept_buffer(void) {
    return keep(NEW(struct buffer), release_buffer);
}

const struct buffer *every_byte(size_t size) {
    struct buffer *bytes = kept_buffer();
    char *room = buffer_reserve(bytes, size);
    for (size_t i = 0; i < size; i++)
        room[i] = (char)i;
    buffer_commit(bytes, size);
    return bytes;
}

const char *base64_of(const struct buffer *bytes) {
    unsigned char *text = keep(xcalloc(bytes->size / 3 + 2, 4), free);
    EVP_EncodeBlock(text, (const unsigned char *)bytes->data, (int)bytes->size);
    return (const char *)text;
}

const char *sha256_of(const void *bytes, size_t size) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char *text = keep(xcalloc(sizeof digest + 1, 2), free);
    text_hex(text, SHA256(bytes, size, digest), sizeof digest);
    return text;
}

const char *numbered_lines(unsigned count) {
    struct buffer *lines = kept_buffer();
    for (unsigned number = 1; number <= count; number++)
        buffer_printf(lines, "%u\n", number);
    return buffer_text(lines);
}
