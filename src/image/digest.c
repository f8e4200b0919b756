#include "image/digest.h"

#include <openssl/sha.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

bool digest_is_valid(const char *text) {
    return text && strlen(text) == WB_DIGEST_SIZE - 1 && text_starts(text, DIGEST_PREFIX) &&
           strspn(DIGEST_HEX(text), "0123456789abcdef") == strlen(DIGEST_HEX(text));
}

struct digest digest_of(const void *bytes, size_t size) {
    struct digester digester = { 0 };
    digester_add(&digester, bytes, size);
    return digester_finish(&digester);
}

struct digest digest_printf(const char *format, ...) {
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    return digest_of(text, (size_t)length);
}

/* OpenSSL fails here only for want of memory. */
void digester_add(struct digester *digester, const void *bytes, size_t size) {
    if (!digester->context) {
        digester->context = EVP_MD_CTX_new();
        if (!digester->context || !EVP_DigestInit_ex(digester->context, EVP_sha256(), NULL))
            abort();
    }
    if (!EVP_DigestUpdate(digester->context, bytes, size))
        abort();
}

struct digest digester_finish(struct digester *digester) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    digester_add(digester, "", 0);
    if (!EVP_DigestFinal_ex(digester->context, hash, NULL))
        abort();
    digester_done(digester);
    struct digest digest = { DIGEST_PREFIX };
    text_hex(DIGEST_HEX(digest.text), hash, sizeof hash);
    return digest;
}

void digester_done(struct digester *digester) {
    EVP_MD_CTX_free(digester->context);
    digester->context = NULL;
}
