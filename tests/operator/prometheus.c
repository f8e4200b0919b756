/* What metrics/ ships, against a real Prometheus that scrapes the daemon. */
#include "money.h"

#define RULES REPOSITORY "/metrics/rules.yml"

static struct endpoint prometheus;
static pid_t server;
static int reservation = -1;

static void stop_prometheus(void *pid) {
    (void)kill(*(pid_t *)pid, SIGKILL);
    (void)process_wait(*(pid_t *)pid);
    fd_release(&reservation);
}

static void start_prometheus(void) {
    const char *program = REPOSITORY "/.cache/prometheus/prometheus";
    int port;
    reservation = net_reserve(&port);
    (void)snprintf(prometheus.url, sizeof prometheus.url, "http://127.0.0.1:%d", port);
    const char *config = host_file(
        "prometheus.yml",
        format("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: ['" RULES "']\n"
               "scrape_configs: [{job_name: warmbox, authorization: {credentials: '%s'},"
               " static_configs: [{targets: ['127.0.0.1:%d']}]}]\n",
               warmbox->api.token, warmbox->port));
    server = process_start(ARGV(program, "--config.file", config, "--storage.tsdb.path",
                                format("%s/tsdb", warmbox->folder), "--web.listen-address",
                                format("127.0.0.1:%d", port)),
                           -1, -1, -1);
    keep(&server, stop_prometheus);
    WAIT_UNTIL(
        call_wait(begin_call(&prometheus, &(struct request){ .path = "/-/ready" }))->status == 200);
}

static const char *replaced(const char *text, const char *old, const char *new) {
    const char *found = strstr(text, old);
    return found ? format("%.*s%s%s", (int)(found - text), text, new,
                          replaced(found + strlen(old), old, new))
                 : text;
}

static bool has_data(const char *expression) {
    const char *values[][2] = { { "$instance", ".*" },
                                { "$template", ".*" },
                                { "$__rate_interval", "5m" },
                                { "$__range", "1h" } };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        expression = replaced(expression, values[i][0], values[i][1]);
    const char *path = format("/api/v1/query?query=%s",
                              (char *)keep(curl_easy_escape(NULL, expression, 0), curl_free));
    const json_t *reply =
        EXPECT(make_call(&prometheus, &(struct request){ .path = path }), 200, NULL);
    return count_at(reply, "data.result") > 0 &&
           !text_equal(text_at(reply, "data.result.0.value.1"), "NaN");
}

static void use_everything(void) {
    const struct session *session = create_for("acme");
    run_saved(session, "date +%N >file");
    suspend(session);
    hibernate(session);
    expect_working(session);
    destroy(session);
}

static void await_data(const char *expression) {
    uint64_t deadline = wait_deadline();
    for (; !has_data(expression); wait_step(deadline, __FILE__, __LINE__, expression))
        use_everything();
}

/* Such an expression has data whether or not its alert fires. */
static void expect_known_metrics(const char *rules) {
    for (const char *name = rules; (name = strstr(name + 1, "warmbox"));) {
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_:");
        if (strchr("_:", name[strlen("warmbox")]))
            await_data(format("%.*s", (int)length, name));
    }
}

E2E(prometheus, every_query_of_the_dashboard_and_every_metric_of_the_rules_has_data) {
    SERVE(.yaml = "budget: {usd: 100, pools_usd: 10}\ntenants: {acme: {budget: {usd: 5}}}");
    start_prometheus();
    use_everything();
    EXPECT_EXIT(kept_outcome(process_run(ARGV("promtool", "check", "metrics"),
                                         &CALL(.path = "/metrics")->body)),
                0);
    WAIT_UNTIL(has_data("up == 1"));

    json_auto_t *dashboard = json_load_file(REPOSITORY "/metrics/dashboard.json", 0, NULL);
    size_t i, j, queries = 0;
    const json_t *panel, *target;
    json_array_foreach(at(dashboard, "panels"), i, panel)
        json_array_foreach(json_object_get(panel, "targets"), j, target) {
            await_data(text_at(target, "expr"));
            queries++;
        }
    cr_assert_geq(queries, 30);
    expect_known_metrics(on_host("cat " RULES));
    cr_assert_not(has_data("ALERTS{severity=\"critical\"}"));
}

Test(prometheus, each_alert_passes_its_test_and_has_a_line_of_runbook, .fini = harness_release) {
    on_host("promtool check rules " RULES " && promtool test rules " REPOSITORY
            "/tests/operator/rules_test.yml");
    const char *alerts = on_host("sed -n 's/.*- alert: //p' " RULES);
    cr_assert_geq(count_lines(alerts), 15);
    for (; *alerts; alerts = strchr(alerts, '\n') + 1) {
        on_host(format("grep -F 'alertname: %s' " REPOSITORY "/tests/operator/rules_test.yml",
                       first_line(alerts)));
        on_host(format("grep -F '| `%s` |' " REPOSITORY "/docs/monitoring.md", first_line(alerts)));
    }
}
