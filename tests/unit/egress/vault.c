#include <criterion/criterion.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "egress/vault.h"
#include "scratch.h"

#define KEY "0123456789abcdef0123456789abcdef"
#define AUTO_VAULT __attribute__((cleanup(release)))

TestSuite(vault, .fini = scratch_remove);

static struct wb_error err;

static void release(struct vault **vault) {
    vault_free(*vault);
}

static struct vault *open_with(char *key) {
    return vault_open(&(struct config){ .state_dir = scratch_folder(), .seal_key = key }, &err);
}

static bool opens_as(const struct vault *vault, const char *sealed, const char *secret) {
    AUTO_FREE char *opened = vault_unseal(vault, "s1", sealed);
    return opened && strcmp(opened, secret) == 0;
}

Test(vault, a_secret_opens_only_under_its_key_and_purpose) {
    AUTO_VAULT struct vault *vault = open_with(KEY), *other = open_with(KEY "x");
    AUTO_FREE char *sealed = vault_seal(vault, "s1", "dummy");
    AUTO_FREE char *again = vault_seal(vault, "s1", "dummy");
    AUTO_FREE char *empty = vault_seal(vault, "s1", "");
    cr_expect(opens_as(vault, sealed, "dummy") && opens_as(vault, empty, ""));
    cr_expect_str_neq(sealed, again, "equal secrets cannot be told from others");
    cr_expect_null(strstr(sealed, "64756d6d79"), "nor read as hex");
    cr_expect_null(vault_unseal(vault, "s2", sealed));
    cr_expect_null(vault_unseal(other, "s1", sealed));
}

Test(vault, one_that_is_altered_or_cut_anywhere_does_not_open) {
    AUTO_VAULT struct vault *vault = open_with(KEY);
    AUTO_FREE char *sealed = vault_seal(vault, "s1", "dummy");
    for (size_t i = 0; sealed[i]; i++) {
        const char changes[] = { sealed[i] == '0' ? '1' : '0', 'z', '\0' };
        for (size_t c = 0; c < sizeof changes; c++) {
            AUTO_FREE char *altered = xstrdup(sealed);
            altered[i] = changes[c];
            cr_assert_null(vault_unseal(vault, "s1", altered), "%s", altered);
        }
    }
}

Test(vault, its_own_key_is_private_and_lasts) {
    AUTO_VAULT struct vault *first = open_with(NULL), *second = open_with(NULL);
    AUTO_FREE char *sealed = vault_seal(first, "s1", "dummy");
    struct stat file;
    cr_expect(opens_as(second, sealed, "dummy"));
    cr_expect(stat(scratch_path("seal-key"), &file) == 0 && (file.st_mode & 0777) == 0600);
}

Test(vault, a_key_file_reads_the_same_however_it_was_saved) {
    static const char *const texts[] = { KEY, KEY "\n", KEY "\r\n\r\n", "\xef\xbb\xbf" KEY };
    AUTO_VAULT struct vault *configured = open_with(KEY);
    AUTO_FREE char *sealed = vault_seal(configured, "s1", "dummy");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        scratch_write("seal-key", texts[i]);
        AUTO_VAULT struct vault *vault = open_with(NULL);
        cr_expect(vault && opens_as(vault, sealed, "dummy"), "text %zu", i);
    }
}

Test(vault, a_damaged_key_file_is_named_and_not_replaced) {
    scratch_write("seal-key", "");
    cr_assert_null(open_with(NULL));
    cr_expect(strstr(err.message, "seal-key"), "%s", err.message);
    cr_expect_null(open_with(NULL));
}

Test(vault, a_fingerprint_follows_the_text_and_the_key) {
    AUTO_VAULT struct vault *vault = open_with(KEY), *other = open_with(KEY "x");
    char prints[4][65];
    vault_fingerprint(vault, "a", prints[0]);
    vault_fingerprint(vault, "a", prints[1]);
    vault_fingerprint(vault, "b", prints[2]);
    vault_fingerprint(other, "a", prints[3]);
    cr_expect_str_eq(prints[0], prints[1]);
    cr_expect_str_neq(prints[0], prints[2]);
    cr_expect_str_neq(prints[0], prints[3]);
}
