/* The command line's tenants and tokens. */
#include "cli.h"

static long status_with(const char *token) {
    struct endpoint endpoint = warmbox->api;
    TEXT_COPY(endpoint.token, token);
    return make_call(&endpoint, &(struct request){ .path = "/v1/sessions" })->status;
}

E2E(cli_tenants, set_changes_only_what_it_is_given) {
    SERVE(.template = NO_POOL);
    CLI("tenants", "set", "acme", "--template", "default", "--max-storage", "2GiB");
    EXPECT_JSON(cli_json(CLI("tenants", "set", "acme", "--max-sessions", "5", "--json")),
                "{'templates': ['default'], 'max_sessions': 5, 'max_storage_bytes': 2147483648}");
    EXPECT_TEXT(CLI("tenants"), "2GiB");
    CLI("tenants", "set", "acme", "--all-templates", "--max-storage", "unlimited");
    EXPECT_JSON(cli_json(CLI("tenants", "show", "acme", "--json")),
                "{'templates': null, 'max_sessions': 5, 'max_storage_bytes': null}");
    cr_assert_str_eq(CLI("tenants", "list", "-q"), "acme\ndefault\n");

    EXPECT_REFUSAL(cli(ARGV("tenants", "rm", "acne")), "no tenant has that id");
    CLI("tenants", "rm", "acme");
    EXPECT_JSON(cli_json(CLI("tenants", "--json")), "{'tenants': [{'id': 'default'}]}");
    EXPECT_REFUSAL(cli(ARGV("tenants", "show", "acme")), "tenant");
}

E2E(cli_tenants, tokens_are_issued_listed_and_revoked) {
    SERVE(.template = NO_POOL);
    CLI("tenants", "set", "acme");
    const char *first = first_line(CLI("tenants", "issue", "acme", "--name", "backend"));
    const char *id = first_line(CLI("tenants", "tokens", "acme", "-q"));
    const json_t *second =
        EXPECT_JSON(cli_json(CLI("tenants", "issue", "acme", "--role", "viewer", "--json")),
                    "{'role': 'viewer'}");
    EXPECT_TEXT(CLI("tenants", "tokens", "acme"), "backend");

    EXPECT_REFUSAL(cli(ARGV("tenants", "revoke", "acme", "t-0000000000000000")), "no token");
    EXPECT_EXIT(cli(ARGV("tenants", "revoke", "acme")), 2);
    cr_assert_eq(status_with(first), 200);
    CLI("tenants", "revoke", "acme", id);
    cr_assert_eq(status_with(first), 401);
    cr_assert_eq(status_with(text_at(second, "token")), 200);
    CLI("tenants", "revoke", "acme", "--all");
    cr_assert_eq(status_with(text_at(second, "token")), 401);
}

E2E(cli_tenants, a_viewer_of_everything_is_asked_for_by_name) {
    SERVE(.template = NO_POOL);
    EXPECT_EXIT(cli(ARGV("tenants", "issue")), 2);
    const char *token = first_line(CLI("tenants", "issue", "--global"));
    cr_assert_eq(status_with(token), 200);
    CLI("tenants", "revoke", "--global", first_line(CLI("tenants", "tokens", "--global", "-q")));
    cr_assert_eq(status_with(token), 401);
}

E2E(cli_tenants, sessions_and_events_are_selected_by_tenant) {
    SERVE(.yaml = "tenants: {acme: }");
    const struct session *other = create("{}");
    cr_assert_null(strstr(CLI("ls"), "TENANT"));
    const char *id = first_line(CLI("create", "--tenant", "acme"));
    EXPECT_TEXT(CLI("ls"), "acme");
    cr_assert_str_eq(CLI("ls", "-q", "--tenant", "acme"), format("%s\n", id));
    const char *events = CLI("events", "--tenant", "acme");
    EXPECT_TEXT(events, "tenant=acme");
    cr_assert_null(strstr(events, other->id));
}

E2E(cli_tenants, help_lists_the_commands_and_a_typo_gets_the_nearest) {
    EXPECT_TEXT(CLI("tenants", "--help"), "tenants revoke");
    EXPECT_TEXT(CLI("help", "tenants", "set"), "--max-rate");
    const struct outcome *typo = cli(ARGV("tenants", "isue", "acme"));
    EXPECT_EXIT(typo, 2);
    EXPECT_TEXT(typo->err.data, "did you mean \"tenants issue\"?");
}
