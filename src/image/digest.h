/* digest.h: SHA-256, spelt as images spell it. */
#pragma once

#include <openssl/evp.h>

#include <warmbox/image.h>

#define DIGEST_PREFIX "sha256:"
#define DIGEST_HEX(digest) ((digest) + sizeof DIGEST_PREFIX - 1)

struct digest {
    char text[WB_DIGEST_SIZE];
};

bool digest_is_valid(const char *text); /* accepts NULL */
struct digest digest_of(const void *bytes, size_t size);
__attribute__((format(printf, 1, 2))) struct digest digest_printf(const char *format, ...);

/* A zeroed one has had no bytes. */
struct digester {
    EVP_MD_CTX *context;
};

void digester_add(struct digester *digester, const void *bytes, size_t size);
struct digest digester_finish(struct digester *digester); /* and leaves it zeroed */
void digester_done(struct digester *digester);
#define AUTO_DIGESTER __attribute__((cleanup(digester_done)))
