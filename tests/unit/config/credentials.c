#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"
#include "support.h"

#define SECRET "dummy_0123456789abcdefghij"
#define CREDENTIAL(settings) "credentials: {c: {hosts: a.test, " settings "}}\n"

SUITE_WITH_FILES(credentials);

static const char *from_file(const char *path) {
    return format(CREDENTIAL("secret_file: %s"), path);
}

static void expect_secret(const char *yaml, const char *secret) {
    struct config *config = load(yaml);
    cr_expect_str_eq(config->credentials->secret, secret);
    cr_expect_eq(config->warnings.count, 0);
    config_free(config);
}

static void refused_discreetly(const char *yaml, const char *expected) {
    struct wb_error err;
    refused(yaml, expected);
    cr_assert_null(try_bytes(yaml, strlen(yaml), &err));
    cr_expect_null(strstr(err.message, SECRET), "%s", err.message);
}

Test(credentials, the_default_is_a_bearer_token_that_each_session_brings) {
    struct config *config =
        load("credentials:\n a: {hosts: [A.test, '*.b.test:8443']}\n"
             " b: {hosts: a.test, basic_user: git}\n"
             " c: {hosts: a.test, header: X-Key, value: '{secret}', env: KEY}\n");
    const struct credential_config *a = config_credential(config, "a"),
                                   *b = config_credential(config, "b"),
                                   *c = config_credential(config, "c");
    cr_expect(text_equal(a->header, "Authorization") && text_equal(a->value, "Bearer {secret}"));
    cr_assert(a->host_count == 2 && !a->secret);
    cr_expect(text_equal(a->hosts[0].host, "a.test") && a->hosts[0].port == PORTS_ANY);
    cr_expect_eq(a->hosts[1].port, 8443);
    cr_expect(text_equal(b->header, "Authorization") && text_equal(b->basic_user, "git"));
    cr_expect_null(b->value);
    cr_expect(text_equal(c->header, "X-Key") && text_equal(c->value, "{secret}"));
    cr_expect_str_eq(c->env, "KEY");
    cr_expect_null(config_credential(config, "d"));
    config_free(config);
}

Test(credentials, one_that_could_go_astray_or_break_a_request_is_refused) {
    refused("credentials: {c: }", "needs hosts");
    refused("credentials: {c: {hosts: []}}", "needs hosts");
    refused("credentials: {c: {hosts: [a.test, '*:443']}}", "any server");
    refused(CREDENTIAL("header: content-length"), "Content-Length belongs to the connection");
    refused(CREDENTIAL("header: ''"), "a header's name alone");
    refused(CREDENTIAL("value: \"{secret}\\r\\nA: b\""), "expected one line");
    refused(CREDENTIAL("value: {secret}"), "put it in quotes");
    refused(CREDENTIAL("basic_user: a, value: '{secret}'"), "cannot be used with basic_user");
    refused(CREDENTIAL("secret_file: a, secret_env: B"), "cannot be used with secret_file");
    refused(CREDENTIAL("env: $A"), "with no '$'");
}

Test(credentials, a_secret_that_is_pasted_into_the_settings_is_not_quoted) {
    refused_discreetly(CREDENTIAL("secret: " SECRET), "use secret_file");
    refused_discreetly(CREDENTIAL("value: Bearer " SECRET), "must hold {secret}");
    refused_discreetly(CREDENTIAL("header: 'X-Key: " SECRET "'"), "a header's name alone");
    refused_discreetly(CREDENTIAL("basic_user: 'a:" SECRET "'"), "the user alone");
    refused_discreetly(CREDENTIAL("secret_file: " SECRET), "not the secret itself");
    refused_discreetly(CREDENTIAL("secret_env: " SECRET), "is not set");
    refused_discreetly("credentials: {c: " SECRET "}", "expected a map");
    refused_discreetly("tenants: {a: {token: " SECRET "}}", "use token_file");
}

Test(credentials, a_parent_proxy_is_an_http_url_whose_password_is_not_quoted) {
    refused_discreetly("egress: {parent_proxy: 'https://u:" SECRET "@h'}", "expected http://");
    refused_discreetly("egress: {parent_proxy: 'http://u:" SECRET "@h:port'}", "expected http://");
    refused_discreetly("egress: {parent_proxy: 'http://u:1/" SECRET "@h'}", "percent-encoded");
    refused_discreetly("egress: {parent_proxy: 'http://u:1#" SECRET "@h'}", "percent-encoded");
    refused_discreetly("egress: {parent_proxy:http://u:" SECRET "@h}", "a space after the colon");
    warned("egress: {parent_proxy: 'http://u:a%40b@[::1]:3128/'}", NULL);
}

Test(credentials, a_file_gives_the_same_secret_however_an_editor_saved_it) {
    const char *const saved[] = { SECRET, SECRET "\n", "\xEF\xBB\xBF" SECRET "\r\n",
                                  "\n\t " SECRET " \r\n\r\n", SECRET "\xC2\xA0\n" };
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        expect_secret(from_file(file_of("secret", saved[i])), SECRET);
    expect_secret(from_file(file_of("secret", "pass wörd\n")), "pass wörd");
}

Test(credentials, a_file_that_holds_no_one_secret_is_refused_with_the_cause) {
    static const char utf16[] = "\xFF\xFEs\0e\0c\0\r\0\n\0";
    refused(from_file(file_of_bytes("secret", utf16, sizeof utf16 - 1)), "UTF-16");
    refused(from_file(file_of("secret", "\r\n")), "the secret is empty");
    refused_discreetly(from_file(file_of("secret", "# ours\n" SECRET "\n")), "one line");
    refused_discreetly(from_file(file_of("secret", "a\t" SECRET)), "control character");
    refused(from_file(path_of("missing")), ":1: credentials.c.secret_file: cannot read");
    refused(from_file(path_of("")), "is a folder");
    cr_assert_eq(mkfifo(path_of("fifo"), 0600), 0);
    refused(from_file(path_of("fifo")), "not a regular file");
}

Test(credentials, a_secret_has_up_to_16_kib) {
    const char *longest = format("%0*d", (int)SECRET_MAX_BYTES, 0);
    expect_secret(from_file(file_of("secret", format("%s\r\n", longest))), longest);
    refused(from_file(file_of("secret", format("%s0", longest))), "longer than 16KiB");
    refused(from_file(file_of("secret", format("%s%s", longest, longest))), "larger than");
}

Test(credentials, a_variable_must_be_set) {
    refused(CREDENTIAL("secret_env: WARMBOX_TEST_SECRET"), "WARMBOX_TEST_SECRET is not set");
    setenv("WARMBOX_TEST_SECRET", "", true);
    refused(CREDENTIAL("secret_env: WARMBOX_TEST_SECRET"), "the secret is empty");
    setenv("WARMBOX_TEST_SECRET", SECRET "\r", true);
    expect_secret(CREDENTIAL("secret_env: WARMBOX_TEST_SECRET"), SECRET);
}

Test(credentials, a_file_that_all_can_read_draws_a_warning) {
    cr_assert_eq(chmod(file_of("secret", SECRET), 0644), 0);
    warned(from_file(path_of("secret")), "every user of this host can read");
}

Test(credentials, a_template_cannot_hand_a_configured_secret_to_its_sandboxes) {
    const char *credential = from_file(file_of("secret", SECRET));
    refused_discreetly(format("%s" TEMPLATE("env: {A: b, B: 'Bearer " SECRET "'}"), credential),
                       ":2: templates.t.env.B: holds the secret of credentials.c");
    refused_discreetly(format(TEMPLATE("start: serve " SECRET) "\n%s", credential), "t.start");
}

Test(credentials, a_very_short_secret_is_found_only_as_the_whole_text) {
    cr_expect(secret_is_in("x12345678x", "12345678"));
    cr_expect(secret_is_in("1234567", "1234567"));
    cr_expect_not(secret_is_in("x1234567", "1234567"));
}
