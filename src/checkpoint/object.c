#include "checkpoint/object.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define HEAD_SIZE 2 /* the format and the kind */
#define COMPRESSION_LEVEL 1

static EVP_MD *sha256; /* fetched once, since that costs more than hashing a name */

static void fetch_sha256(void) {
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static struct object_id digest(const void *head, size_t head_size, const void *body, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, fetch_sha256);
    struct object_id id;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, sha256, NULL) ||
        !EVP_DigestUpdate(context, head, head_size) || !EVP_DigestUpdate(context, body, size) ||
        !EVP_DigestFinal_ex(context, id.bytes, NULL))
        abort(); /* out of memory: see base/memory.h */
    EVP_MD_CTX_free(context);
    return id;
}

struct object_id object_identify(unsigned kind, const void *body, size_t size) {
    return digest((unsigned char[]){ OBJECT_FORMAT, (unsigned char)kind }, HEAD_SIZE, body, size);
}

uint64_t object_draw(const char *text, uint64_t number) {
    number = htole64(number);
    struct object_id id = digest(&number, sizeof number, text, strlen(text));
    memcpy(&number, id.bytes, sizeof number);
    return le64toh(number);
}

bool object_equal(const struct object_id *a, const struct object_id *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct object_hex object_hex(const struct object_id *id) {
    struct object_hex hex;
    text_hex(hex.text, id->bytes, sizeof id->bytes);
    return hex;
}

int object_parse(struct object_id *id, const char *hex, struct wb_error *err) {
    size_t size = 0;
    if (!OPENSSL_hexstr2buf_ex(id->bytes, sizeof id->bytes, &size, hex, '\0') ||
        size != sizeof id->bytes)
        return object_lost(err, hex, "missing");
    return 0;
}

int object_lost(struct wb_error *err, const char *hex, const char *how) {
    (void)wb_fail(err, WB_CHECKPOINT_LOST, "the checkpoint's object %.64s is %s in Redis", hex,
                  how);
    return -1;
}

void object_seal(ZSTD_CCtx *compressor, unsigned kind, const char *body, size_t size,
                 struct buffer *out) {
    buffer_append(out, (unsigned char[]){ OBJECT_FORMAT, (unsigned char)kind }, HEAD_SIZE);
    size_t room = ZSTD_compressBound(size);
    size_t made = ZSTD_compressCCtx(compressor, buffer_reserve(out, room), room, body, size,
                                    COMPRESSION_LEVEL);
    if (ZSTD_isError(made))
        abort(); /* with that much room, only for want of memory */
    buffer_commit(out, made);
}

static bool decompress(ZSTD_DCtx *decompressor, const char *frame, size_t frame_size,
                       struct buffer *body) {
    unsigned long long size = ZSTD_getFrameContentSize(frame, frame_size);
    if (size > OBJECT_MAX_SIZE) /* as are its error values */
        return false;
    buffer_consume(body, body->size);
    char *room = buffer_reserve(body, (size_t)size);
    if (ZSTD_decompressDCtx(decompressor, room, (size_t)size, frame, frame_size) != size)
        return false;
    buffer_commit(body, (size_t)size);
    return true;
}

int object_unseal(ZSTD_DCtx *decompressor, const struct object_id *id, const struct buffer *stored,
                  struct buffer *body, struct wb_error *err) {
    if (stored->size == 0)
        return object_lost(err, object_hex(id).text, "missing");
    if (stored->size > HEAD_SIZE && stored->data[0] == OBJECT_FORMAT &&
        decompress(decompressor, stored->data + HEAD_SIZE, stored->size - HEAD_SIZE, body)) {
        unsigned char kind = (unsigned char)stored->data[1];
        struct object_id found = object_identify(kind, body->data, body->size);
        if (object_equal(&found, id))
            return kind;
    }
    return object_lost(err, object_hex(id).text, "damaged");
}
