#include "egress/mask.h"

#include <sys/param.h>

#include "unit/scratch.h"

static struct mask mask;
static struct buffer out;

static void clear(void) {
    mask_done(&mask);
    buffer_done(&out);
}

TestSuite(mask, .fini = clear);

static void expect_released(const char *piece, const char *released) {
    buffer_done(&out);
    mask_feed(&mask, piece, strlen(piece), &out);
    cr_assert_str_eq(buffer_text(&out), released);
}

Test(mask, only_a_tail_that_could_begin_a_secret_is_held) {
    mask_add(&mask, "token-123");
    expect_released("data: one\n\n", "data: one\n\n");
    expect_released("a token", "a ");
    expect_released("ism, a token-1", "tokenism, a ");
    expect_released("23.", "*********.");
    expect_released("token", "");
    mask_flush(&mask, &out);
    cr_assert_str_eq(out.data, "token");
}

Test(mask, a_short_tail_goes_out_at_once_and_the_rest_is_still_masked) {
    mask_add(&mask, "token-123");
    expect_released("a tok", "a tok");
    expect_released("en", "");
    expect_released("-123!", "******!");
}

Test(mask, escaped_forms_are_masked) {
    static const char *const forms[] = { "a/b+c\"d",    "a%2Fb%2Bc%22d", "a%2fb%2bc%22d",
                                         "a/b%2Bc%22d", "a/b+c\\\"d",    "a\\/b+c\\\"d" };
    mask_add(&mask, forms[0]);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        buffer_done(&out);
        mask_text(&mask, forms[i], &out);
        cr_assert(out.size == strlen(forms[i]) && strspn(out.data, "*") == out.size, "%s",
                  out.data);
    }
}

static void random_text(unsigned *seed, char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        text[i] = (char)('a' + below(seed, 2));
    text[size] = '\0';
}

/* What the mask must do, found the slow way. `must` and `may` get a star at each such byte. */
static void mark_matches(const char *text, const char *secret, char *must, char *may) {
    size_t size = strlen(secret);
    for (const char *at = text; (at = strstr(at, secret)); at++) {
        memset(may + (at - text), '*', size);
        memset(must + (at - text) + MASK_MIN_HELD - 1, '*', size - (MASK_MIN_HELD - 1));
    }
}

static size_t longest_begun(const char *text, size_t size, const char *secret) {
    size_t length = MIN(size, strlen(secret) - 1);
    while (length > 0 && memcmp(text + size - length, secret, length) != 0)
        length--;
    return length;
}

Test(mask, any_secrets_are_masked_in_any_split_of_any_text) {
    for (unsigned round = 0; round < 2000; round++) {
        unsigned seed = round;
        char secrets[2][10], text[101], must[sizeof text] = "", may[sizeof text] = "";
        size_t size = sizeof text - 1;
        random_text(&seed, text, size);
        for (size_t i = 0; i < COUNT_OF(secrets); i++) {
            random_text(&seed, secrets[i], MASK_MIN_HELD + below(&seed, 6));
            mask_add(&mask, secrets[i]);
            mark_matches(text, secrets[i], must, may);
        }
        bool whole = round % 4 == 0;
        for (size_t fed = 0; fed < size;) {
            size_t piece = whole ? size : 1 + below(&seed, 12);
            piece = MIN(piece, size - fed);
            mask_feed(&mask, text + fed, piece, &out);
            fed += piece;
            size_t begun =
                MAX(longest_begun(text, fed, secrets[0]), longest_begun(text, fed, secrets[1]));
            if (fed - out.size > (begun < MASK_MIN_HELD ? 0 : begun))
                cr_assert_fail("seed %u holds too much", round);
        }
        mask_flush(&mask, &out);
        cr_assert_eq(out.size, size, "seed %u", round);
        for (size_t i = 0; i < size; i++)
            if (out.data[i] == '*' ? !may[i] : out.data[i] != text[i] || (whole ? may : must)[i])
                cr_assert_fail("seed %u, byte %zu:\n%s\n%s", round, i, text, out.data);
        clear();
    }
}
