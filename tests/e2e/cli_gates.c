/* The command line's options for egress and secrets. */
#include "cli.h"

#define SECRET "dummy-0123456789"

static void serve_gates(void) {
    SERVE(.yaml = "credentials: {git: {hosts: a.example.com}, my-api: {hosts: b.example.com}}",
          .template = POOL_OF(1) ", credentials: [git, my-api], egress: [a.example.com, "
                                 "b.example.com, {host: c.example.com, methods: [GET]}]");
}

E2E(cli_gates, create_narrows_egress_and_credentials_and_show_displays_them) {
    serve_gates();
    EXPECT_JSON(
        cli_json(CLI("create", "--json", "--allow", "a.example.com", "--allow", "b.example.com",
                     "--credential", "git")),
        "{'egress': {'allow': ['a.example.com', 'b.example.com']}, 'credentials': ['git']}");
    EXPECT_JSON(cli_json(CLI("create", "--json", "--no-egress", "--no-credentials")),
                "{'egress': {'allow': []}, 'credentials': []}");
    EXPECT_TEXT(CLI("show", create("{}")->id), "b.example.com,{host=c.example.com methods=GET}");

    EXPECT_REFUSAL(cli(ARGV("create", "--allow", "d.example.com")), "d.example.com");
    EXPECT_EXIT(cli(ARGV("create", "--allow", "a.example.com", "--no-egress")), 2);
}

E2E(cli_gates, a_secret_comes_from_a_variable_or_a_file_and_never_from_the_command_line) {
    serve_gates();
    setenv("WARMBOX_SECRET_MY_API", SECRET, true);
    const char *const sources[] = {
        "my-api",
        "my-api=env:WARMBOX_SECRET_MY_API",
        format("my-api=file:%s", host_file("secret", "\xEF\xBB\xBF" SECRET "\r\n")),
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        EXPECT_JSON(cli_json(CLI("create", "--json", "--secret", sources[i])),
                    "{'secrets_given': ['my-api']}");
        /* The daemon refuses this only if the secret reached it unchanged. */
        EXPECT_REFUSAL(cli(ARGV("create", "--secret", sources[i], "-e", format("A=%s", SECRET))),
                       "secret");
    }

    const struct outcome *inline_value = cli(ARGV("create", "--secret", format("git=%s", SECRET)));
    EXPECT_EXIT(inline_value, 2);
    cr_assert_null(strstr(inline_value->err.data, SECRET));
    EXPECT_TEXT(cli(ARGV("create", "--secret", "git"))->err.data, "WARMBOX_SECRET_GIT is not set");
}

E2E(cli_gates, run_and_exec_name_a_denial_that_the_program_kept_to_itself) {
    serve_gates();
    const char *script = "curl -s https://denied.example.com/; exit 3";
    const struct outcome *outcomes[] = {
        cli(ARGV("run", "--", "sh", "-c", script)),
        cli(ARGV("exec", create("{}")->id, "--", "sh", "-c", script)),
    };
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        EXPECT_EXIT(outcomes[i], 3);
        EXPECT_TEXT(buffer_text(&outcomes[i]->err), "denied.example.com");
        EXPECT_TEXT(buffer_text(&outcomes[i]->err), "egress.allow");
    }
    await_event("{'type': 'egress.denied'}");
    EXPECT_TEXT(CLI("events"), "host=denied.example.com");
}

E2E(cli_gates, a_secret_in_the_daemons_environment_reaches_no_process_that_it_starts) {
    setenv("WARMBOX_TEST_SECRET", SECRET, true);
    SERVE(.yaml = "credentials: {git: {hosts: a.example.com, secret_env: WARMBOX_TEST_SECRET}}",
          .local = true, .templates = "plain: {" POOL_OF(1) ", providers: [local]}");
    const struct session *native = create("{}"), *local = create("{'template': 'plain'}");
    cr_assert_null(strstr(run(native, "env"), SECRET));
    cr_assert_null(strstr(run(local, "env"), SECRET));
    const char *environments =
        on_host(format("for status in $(grep -ls '^PPid:.%d$' /proc/[0-9]*/status); do "
                       "tr '\\0' ' ' <${status%%status}environ; echo; done",
                       warmbox->pid));
    cr_assert_geq(count_lines(environments), 3, "Redis, and a spawner for each provider");
    cr_assert_null(strstr(environments, SECRET));
}

E2E(cli_gates, purge_needs_no_secret_file) {
    const char *secret = host_file("secret", SECRET);
    SERVE(.yaml = "credentials: {git: {hosts: a.example.com, secret_file: secret}}");
    const struct session *session = create("{}");
    daemon_stop(warmbox, SIGTERM);
    cr_assert_eq(unlink(secret), 0);
    EXPECT_REFUSAL(cli(ARGV("check-config", warmbox->config_path)), "secret_file");
    CLI("purge", "--config", warmbox->config_path);
    cr_assert_not(process_alive(session->agent));
}

/* As with deploy/coding-agent.yaml. */
E2E(cli_gates, the_line_to_try_works_where_no_template_is_named_default) {
    CONFIGURE(.template = NO_POOL);
    on_host(format("sed -i 's/default:/agent:/' %s", warmbox->config_path));
    warmbox->pid = begin_cli(format("serve --config %s", warmbox->config_path), -1);
    await_printed("warmbox run -t agent -- ");
    cr_assert_str_eq(on_host(format("PATH=$(dirname '%s'):$PATH; "
                                    "eval \"$(sed -n 's/.* Try: //p' %s/out)\"",
                                    WARMBOX_PROGRAM, warmbox->folder)),
                     "42\n");
}
