#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "support.h"

#define CREDENTIAL "credentials: {c: {hosts: [api.example.com]}}\n"

SUITE_WITH_FILES(gates);

static const char *folder_of(const char *name) {
    cr_assert_eq(mkdir(path_of(name), 0755), 0);
    return path_of(name);
}

static void expect_rules(const char *yaml, const char *expected) {
    struct config *config = load(yaml);
    json_auto_t *rules = allowlist_json(&config->templates->egress);
    AUTO_FREE char *text = json_dumps(rules, JSON_COMPACT);
    cr_expect_str_eq(text, expected);
    config_free(config);
}

Test(gates, egress_is_a_section_a_list_or_one_host_and_closed_by_default) {
    expect_rules("", "[]");
    expect_rules(TEMPLATE("egress: none"), "[]");
    expect_rules(TEMPLATE("egress: {allow: [A.test, 'b.test:5']}"), "[\"a.test\",\"b.test:5\"]");
    expect_rules(TEMPLATE("egress: [a.test]"), "[\"a.test\"]");
    expect_rules(TEMPLATE("egress: a.test"), "[\"a.test\"]");
    expect_rules(TEMPLATE("egress: [{host: a.test, methods: GET, paths: [/v1]}]"),
                 "[{\"host\":\"a.test\",\"methods\":[\"GET\"],\"paths\":[\"/v1\"]}]");
}

Test(gates, a_bad_rule_or_range_is_refused_at_its_own_line) {
    refused("templates:\n t:\n  egress:\n  - a.test\n  - https://b.test\n",
            ":5: templates.t.egress");
    refused("egress:\n private:\n - 10.0.0.0/8\n - 10.0.0.0/33\n", ":4: egress.private");
    refused(TEMPLATE("egress: [~]"), "an entry is a host");
    refused(TEMPLATE("egress: true"), "expected a list of hosts");
    refused(TEMPLATE("egress: {alow: []}"), "did you mean \"allow\"?");
    refused(TEMPLATE("allow: []"), "it belongs under \"egress\"");
}

Test(gates, opening_everything_draws_a_warning) {
    warned(TEMPLATE("egress: ['*']"), ":1: templates.t.egress: \"*\" allows every host");
    warned(TEMPLATE("egress: ['*.example.com']"), NULL);
    warned("egress: {private: 0.0.0.0/0}", "covers every address");
    warned("egress: {private: '::/0'}", "covers every address");
    warned("egress: {private: [10.0.0.0/8, 'fd00::/8', 0.0.0.0/8]}", NULL);
}

static void expect_usable(const char *host, const char *rule, bool usable) {
    warned(format("credentials: {c: {hosts: '%s'}}\n" TEMPLATE("credentials: c, egress: '%s'"),
                  host, rule),
           usable ? NULL : "c is never sent");
}

Test(gates, a_credential_whose_hosts_are_all_denied_draws_a_warning) {
    expect_usable("a.test", "a.test:8443", true);
    expect_usable("a.b.test", "*.b.test", true);
    expect_usable("*.b.test", "a.b.test", true);
    expect_usable("*.b.test", "*.b.test", true);
    expect_usable("a.test:443", "a.test", true);
    expect_usable("a.test:8443", "a.test", false);
    expect_usable("b.test", "*.b.test", false);
    expect_usable("ab.test", "b.test", false);
}

Test(gates, a_template_names_each_credential_once_and_only_known_ones) {
    refused(CREDENTIAL TEMPLATE("credentials: [d]"),
            ":2: templates.t.credentials: \"d\" is not in "
            "the credentials section; did you mean \"c\"?");
    refused(CREDENTIAL TEMPLATE("credentials: [c, c]"), "listed twice");
    refused(TEMPLATE("credentials: [c]"), "needs an entry in a top-level credentials section");
}

Test(gates, local_refuses_each_gate) {
    const char *const asking[] = { "read: /a", "write: /a", "egress: a.test", "credentials: c" };
    for (size_t i = 0; i < COUNT_OF(asking); i++)
        refused(format(CREDENTIAL "providers: {local: }\n" TEMPLATE("%s"), asking[i]),
                "of type local, which cannot enforce a gate");
    warned("providers: {local: }\n" TEMPLATE("read: [], egress: [], credentials: []"), NULL);
}

Test(gates, a_host_path_is_judged_at_its_own_line_against_the_whole_file) {
    const char *data = folder_of("data");
    refused(format("templates:\n t:\n  read:\n  - %s\n  - /\n", data), ":5: templates.t.read");
    refused(format(TEMPLATE("write: %s") "\nstate_dir: %s", data, data), ":1: templates.t.write");
    refused(format(TEMPLATE("read: %s, write: %s/"), data, data), "both `read` and `write`");
}

Test(gates, the_digest_tells_read_from_write) {
    const char *data = folder_of("data");
    struct config *config =
        load(format("templates: {a: {}, b: {read: %s}, c: {write: %s}}", data, data));
    const struct template_config *templates = config->templates;
    cr_expect_str_eq(templates[1].read.items[0], data);
    cr_expect_str_eq(templates[2].write.items[0], data);
    for (size_t i = 0; i < 3; i++)
        cr_expect_str_neq(templates[i].digest, templates[(i + 1) % 3].digest);
    config_free(config);
}

static void expect_limit(const char *before, const char *item, const char *after, int limit) {
    AUTO_BUFFER struct buffer items = { 0 };
    for (int i = 0; i <= limit; i++)
        buffer_printf(&items, "%s%d, ", item, i);
    refused(format("%s%s%s", before, items.data, after), format("more than %d entries", limit));
}

Test(gates, each_list_has_a_limit) {
    expect_limit("templates: {t: {read: [", "/a", "]}}", 32);
    expect_limit("templates: {t: {egress: [", "h", "]}}", ALLOW_MAX_RULES);
    expect_limit("templates: {t: {credentials: [", "c", "]}}", 32);
    expect_limit("egress: {private: [", "fd00::", "]}", 256);
    expect_limit("credentials: {c: {hosts: [", "h", "]}}", 64);
    expect_limit("credentials: {", "c", "}", 256);
    expect_limit("tenants: {", "t", "}", 10000);
}

Test(gates, purging_needs_nothing_that_the_settings_name) {
    const char *path = file_of(
        "config.yaml",
        "credentials: {c: {hosts: a.test, secret_file: gone}}\n"
        "tenants: {a: {token_file: gone}}\nseal_key_file: gone\n"
        "tls: {cert_file: gone, key_file: gone}\negress: {ca_file: gone}\n" TEMPLATE("read: gone"));
    struct wb_error err;
    cr_assert_null(config_load(path, &err));
    struct config *config = config_load_for_purge(path, &err);
    cr_assert_not_null(config, "%s", err.message);
    config_free(config);
}

Test(gates, a_file_with_every_gate_a_credential_of_each_kind_and_a_tenant_loads) {
    warned(
        format("templates: {default: {read: [], write: [], egress: {allow: []}, credentials: []}}\n"
               "egress: {private: [], ca_file: null, parent_proxy: null}\n"
               "credentials:\n"
               "  github: {hosts: [api.github.com], header: Authorization,"
               " value: \"Bearer {secret}\", secret_file: %s, env: GITHUB_TOKEN}\n"
               "  git: {hosts: [github.com], basic_user: x-access-token}\n"
               "tenants:\n"
               "  acme: {token_file: %s, templates: [default], max_sessions: 50,"
               " max_storage: 2GiB}\n",
               file_of("github", "dummy-secret\n"), file_of("acme", "dummy-token\n")),
        NULL);
}

Test(gates, the_example_for_a_coding_agent_loads_without_a_warning_or_a_secret) {
    AUTO_FREE char *path = source_path("deploy/coding-agent.yaml");
    struct wb_error err;
    struct config *config = config_load(path, &err);
    cr_assert_not_null(config, "%s", err.message);
    cr_expect_eq(config->warnings.count, 0);
    cr_expect_eq(config_template(config, "coding-agent")->credentials.count, 2);
    const struct credential_config *git = config_credential(config, "git");
    cr_expect(git->basic_user && !git->secret);
    cr_expect(text_equal(config_credential(config, "forge")->env, "GITHUB_TOKEN"));
    config_free(config);
}
