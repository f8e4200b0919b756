#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "support.h"

SUITE_WITH_FILES(tenants);

Test(tenants, what_is_not_given_is_unlimited_and_an_empty_list_means_none) {
    struct config *config =
        load("tenants:\n a:\n b: {templates: []}\n"
             " c: {templates: default, max_sessions: 0, max_storage: 2GiB, max_rate: 7}\n");
    cr_assert_eq(config->tenant_count, 3);
    const struct tenant_config *a = config->tenants, *b = a + 1, *c = a + 2;
    cr_expect(!a->has_templates && !*a->token_hash);
    cr_expect(a->max_sessions == NEVER && a->max_storage_bytes == NEVER && a->max_rate == NEVER);
    cr_expect(b->has_templates && b->templates.count == 0);
    cr_expect(c->has_templates && text_equal(c->templates.items[0], "default"));
    cr_expect(c->max_sessions == 0 && c->max_storage_bytes == 2 * GIB && c->max_rate == 7);
    config_free(config);
}

Test(tenants, an_unknown_template_is_refused_with_the_nearest_spelling) {
    refused(
        "tenants: {a: {templates: [wbe]}}\ntemplates: {web: , other: }",
        ":1: tenants.a.templates: \"wbe\" is not in the templates section; did you mean \"web\"?");
}

Test(tenants, only_the_hash_of_a_token_is_kept) {
    struct config *config =
        load(format("tenants: {a: {token_file: %s}}", file_of("a", "\xEF\xBB\xBFpassword\r\n")));
    cr_expect_str_eq(config->tenants->token_hash,
                     "5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8");
    config_free(config);
    refused(format("tenants: {a: {token_file: %s}}", file_of("a", "short")), "one word of 8 to");
}

Test(tenants, no_token_is_shared_with_another_tenant_or_the_admin) {
    const char *one = file_of("token", "dummy-token\n"), *copy = file_of("copy", "dummy-token");
    refused(format("tenants:\n a: {token_file: %s}\n b: {token_file: %s}", one, copy),
            ":3: tenants.b.token_file: holds the same token as tenants.a");
    refused(format("tenants: {a: {token_file: %s}}\ntoken_file: %s", one, one), "as the admin");
    refused(format("tenants: {a: {token_file: %s}}\nstate_dir: %s", copy, path_of("")),
            "as the admin");
}
