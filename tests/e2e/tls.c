#include <fcntl.h>

#include "harness.h"

static const char *path_of(const char *name) {
    return format("%s/%s", warmbox->folder, name);
}

/* Makes NAME.crt and NAME.key. */
static void issue(const char *name) {
    on_host(
        format("openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
               "-noenc -days 2 -subj /CN=%s -addext subjectAltName=IP:127.0.0.1 "
               "-keyout '%s.key' -out '%s.crt'",
               name, path_of(name), path_of(name)));
}

static void install(const char *certificate, const char *key) {
    on_host(format("cd '%s' && cp %s api.crt && cp %s api.key", warmbox->folder, certificate, key));
}

/* Returns the setting that names it. */
static const char *first_pair(void) {
    issue("first");
    install("first.crt", "first.key");
    return format("tls: {cert_file: %s, key_file: %s}", path_of("api.crt"), path_of("api.key"));
}

static void start_with_tls(void) {
    START(.yaml = first_pair(), .template = NO_POOL);
}

static const struct outcome *curl(const char *trusted, const char *const *arguments) {
    return kept_outcome(
        process_run_with(ARGV("curl", "-qsS", "--fail-with-body", "--noproxy", "*", "--cacert",
                              path_of(trusted), "--oauth2-bearer", warmbox->api.token),
                         arguments, NULL));
}

static const char *url_of(const char *path) {
    return format("%s%s", warmbox->api.url, path);
}

static bool is_served_under(const char *trusted) {
    return curl(trusted, ARGV(url_of("/v1/sessions")))->status == 0;
}

E2E(tls, curl_moves_a_large_file_both_ways) {
    start_with_tls();
    EXPECT_TEXT(warmbox->api.url, "https://127.0.0.1:");
    const char *created =
        EXPECT_EXIT(curl("first.crt", ARGV("--json", "{}", url_of("/v1/sessions"))), 0);
    json_auto_t *session = json_loads(created, 0, NULL);
    const char *file = url_of(format("/v1/sessions/%s/files?path=big", text_at(session, "id")));
    const char *lines = numbered_lines(1500000);
    EXPECT_EXIT(curl("first.crt", ARGV("-T", host_file("big", lines), file)), 0);
    cr_assert(text_equal(EXPECT_EXIT(curl("first.crt", ARGV(file)), 0), lines));
    cr_assert(text_equal(EXPECT_EXIT(curl("first.crt", ARGV("--http1.0", file)), 0), lines));
}

E2E(tls, the_cli_trusts_the_file_that_it_is_given_and_says_when_it_needs_one) {
    start_with_tls();
    EXPECT_REFUSAL(cli(ARGV("ls")), "set WARMBOX_CA_FILE");
    setenv("WARMBOX_CA_FILE", path_of("missing"), true);
    EXPECT_REFUSAL(cli(ARGV("ls")), "WARMBOX_CA_FILE must name a file");
    setenv("WARMBOX_CA_FILE", path_of("first.crt"), true);
    cr_assert_str_eq(EXPECT_EXIT(cli(ARGV("run", "--", "echo", "private")), 0), "private\n");
}

E2E(tls, plain_http_is_told_to_use_https) {
    start_with_tls();
    const char *plain = format("http://127.0.0.1:%d/v1/sessions", warmbox->port);
    EXPECT_TEXT(EXPECT_EXIT(curl("first.crt", ARGV(plain)), 22), "use https://");
}

E2E(tls, a_reload_takes_a_new_pair_and_a_bad_one_changes_nothing) {
    start_with_tls();
    issue("second");
    install("second.crt", "first.key");
    signal_process(warmbox->pid, SIGHUP);
    WAIT_UNTIL(strstr(daemon_log(), "reload failed"));
    cr_assert(is_served_under("first.crt"));

    install("second.crt", "second.key");
    signal_process(warmbox->pid, SIGHUP);
    WAIT_UNTIL(strstr(daemon_log(), "\"reloaded\""));
    cr_assert(is_served_under("second.crt") && !is_served_under("first.crt"));
}

/* In a network of its own, so that nothing outside can reach it. */
static bool warns_on(const char *listen, const char *yaml) {
    CONFIGURE(.listen = listen, .yaml = yaml, .template = NO_POOL);
    AUTO_FD int log = open(warmbox->log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    warmbox->pid =
        process_start(ARGV("unshare", "--net", geteuid() == 0 ? "--" : "--map-current-user",
                           WARMBOX_PROGRAM, "serve", "--config", warmbox->config_path),
                      -1, -1, log);
    WAIT_UNTIL(strstr(daemon_log(), "\"serving\""));
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    return strstr(daemon_log(), "without TLS");
}

E2E(tls, only_a_listener_beyond_loopback_without_it_draws_a_warning) {
    START(.template = NO_POOL);
    cr_assert_eq(daemon_stop(warmbox, SIGTERM), 0);
    cr_assert_null(strstr(daemon_log(), "without TLS"));
    cr_assert(warns_on("0.0.0.0:0", NULL));
    cr_assert_not(warns_on("0.0.0.0:0", first_pair()));
}
