#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>

#include "support.h"

#define SEAL_KEY "0123456789abcdef0123456789abcdef"

SUITE_WITH_FILES(keys);

struct pair {
    const char *cert, *key, *locked_key; /* in PEM */
};

static const char *drain(BIO *bio) {
    char *bytes;
    long size = BIO_get_mem_data(bio, &bytes);
    const char *text = format("%.*s", (int)size, bytes);
    (void)BIO_reset(bio);
    return text;
}

static struct pair make_pair(long valid_seconds) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(cert), -7200);
    X509_gmtime_adj(X509_getm_notAfter(cert), valid_seconds);
    cr_assert(X509_set_pubkey(cert, key) && X509_sign(cert, key, EVP_sha256()));
    BIO *bio = BIO_new(BIO_s_mem());
    struct pair pair;
    cr_assert(PEM_write_bio_X509(bio, cert));
    pair.cert = drain(bio);
    cr_assert(PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL));
    pair.key = drain(bio);
    cr_assert(PEM_write_bio_PrivateKey(bio, key, EVP_aes_128_cbc(), NULL, 0, NULL, "dummy"));
    pair.locked_key = drain(bio);
    BIO_free(bio);
    X509_free(cert);
    EVP_PKEY_free(key);
    return pair;
}

static const char *tls(const char *cert, const char *key) {
    return format("tls:\n cert_file: %s\n key_file: %s\n", file_of("cert", cert),
                  file_of("key", key));
}

static const char *trusting(const char *pem) {
    return format("egress: {ca_file: %s}", file_of("ca", pem));
}

Test(keys, tls_takes_a_certificate_and_the_key_that_matches_it) {
    struct pair ours = make_pair(3600), other = make_pair(-3600);
    warned(tls(format("\xEF\xBB\xBF%s", ours.cert), ours.key), NULL);
    warned(tls(other.cert, other.key), "has expired");
    refused(tls(ours.cert, other.key), ":3: tls.key_file: expected the key of tls.cert_file");
    refused(tls(ours.cert, ours.locked_key), "no passphrase");
    refused(tls(ours.key, ours.cert), ":2: tls.cert_file: expected a certificate");
    refused("tls: {cert_file: a}", "needs both");
    cr_assert_eq(mkfifo(path_of("fifo"), 0600), 0);
    refused(format("tls: {cert_file: %s, key_file: a}", path_of("fifo")), "not a regular file");
    cr_expect_eq(ERR_peek_error(), 0);
}

Test(keys, of_the_ca_file_only_certificates_are_kept_and_all_must_be_whole) {
    struct pair one = make_pair(3600), two = make_pair(3600);
    struct config *config =
        load(trusting(format("\xEF\xBB\xBF%s%s# another\r\n%s", one.cert, one.key, two.cert)));
    cr_expect_str_eq(config->egress.ca_pem, format("%s%s", one.cert, two.cert));
    config_free(config);
    refused(trusting(one.key), "expected certificates in PEM");
    refused(trusting(""), "expected certificates in PEM");
    refused(trusting(format("%s%.100s", one.cert, two.cert)), "expected certificates in PEM");
    cr_expect_eq(ERR_peek_error(), 0);
}

static const char *sealing(const char *key) {
    return format("seal_key_file: %s", file_of("seal", key));
}

static void expect_restart(const struct config *running, const char *yaml, const char *key) {
    struct config *loaded = load(yaml);
    const char *found = config_needs_restart(running, loaded);
    cr_expect_str_eq(found ? found : "", key);
    config_free(loaded);
}

Test(keys, a_new_certificate_needs_no_restart_but_turning_tls_off_does) {
    struct pair first = make_pair(3600), second = make_pair(3600);
    struct config *running = load(tls(first.cert, first.key));
    expect_restart(running, tls(second.cert, second.key), "");
    expect_restart(running, "", "tls");
    config_free(running);
}

Test(keys, a_seal_key_is_long_and_changes_only_with_a_restart) {
    refused(sealing("password"), "one word of 32 to");
    struct config *running = load(sealing(SEAL_KEY "\n"));
    cr_expect_str_eq(running->seal_key, SEAL_KEY);
    expect_restart(running, sealing(SEAL_KEY), "");
    expect_restart(running, sealing(SEAL_KEY "0"), "seal_key_file");
    config_free(running);
}
