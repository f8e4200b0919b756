/* Metrics and logs are true, and well-formed whatever users send. */
#include "states.h"

struct sample {
    const char *name, *labels;
    double value;
};

static void expect_scrape(const struct sample *wanted, size_t count,
                          const struct session *session) {
    const struct call *scrape = CALL(.path = "/metrics");
    const char *text = buffer_text(&scrape->body);
    EXPECT_TEXT(call_header(scrape, "Content-Type"), "text/plain");
    for (size_t i = 0; i < count; i++) {
        EXPECT_TEXT(text, wanted[i].name);
        double value = metric_sum(text, wanted[i].name, wanted[i].labels);
        cr_assert_eq(value, wanted[i].value, "%s is %g", wanted[i].name, value);
    }
    cr_assert_null(strstr(text, session->id));
    cr_assert_null(strstr(text, session->sandbox));
    EXPECT_EXIT(kept_outcome(process_run(ARGV("promtool", "check", "metrics"), &scrape->body)), 0);
}

E2E(observing, metrics_count_what_happened_and_pass_promtool) {
    static const struct sample wanted[] = {
        { "warmbox_sessions", "template=default,provider=native,state=running", 1 },
        { "warmbox_pool_ready", "template=default,provider=native", 1 },
        { "warmbox_pool_target", "template=default,provider=native", 1 },
        { "warmbox_claims_total", "template=default,provider=native,result=warm", 1 },
        { "warmbox_claims_total", "template=cold,provider=native,result=cold", 1 },
        { "warmbox_claim_seconds_count", "provider=native", 2 },
        { "warmbox_cold_start_seconds_count", "template=cold,provider=native", 1 },
        { "warmbox_exec_seconds_count", "template=default,provider=native", 1 },
        { "warmbox_sessions_ended_total", "reason=deleted", 1 },
        { "warmbox_sandbox_starts_total", "provider=native", 3 },
        { "warmbox_sandboxes", "provider=native", 2 },
        { "warmbox_redis_up", NULL, 1 },
    };
    SERVE(.templates = "cold: {" NO_POOL "}");
    const struct session *session = create("{}");
    expect_working(session);
    destroy(create("{'template': 'cold'}"));
    await_full_pools();
    await_event("{'type': 'exec.finished'}");
    WAIT_UNTIL(metric("warmbox_sandboxes", NULL) == 2);
    expect_scrape(wanted, COUNT_OF(wanted), session);
}

E2E(observing, metrics_count_sleep_saves_and_restores) {
    static const struct sample wanted[] = {
        { "warmbox_sessions", "template=default,provider=native,state=running", 0 },
        { "warmbox_sessions", "template=default,provider=native,state=suspended", 1 },
        { "warmbox_sessions", "template=default,state=hibernated", 1 },
        { "warmbox_claims_total", NULL, 2 },
        { "warmbox_resume_seconds_count", "template=default,provider=native", 1 },
        { "warmbox_restore_seconds_count", "template=default,provider=native", 1 },
        { "warmbox_checkpoint_seconds_count", "template=default,provider=native", 1 },
        { "warmbox_crashes_total", "provider=native", 1 },
        { "warmbox_unsaved_sessions", NULL, 0 },
        { "warmbox_save_failures_total", NULL, 0 },
        { "warmbox_store_max_bytes", NULL, 64 * MIB },
    };
    SERVE(.yaml = "store: {max_bytes: 64MiB}");
    const struct session *session = create("{}");
    run_saved(session, noise("data", "1M"));
    suspend(session);
    resume(session);
    crash(session);
    suspend(session);
    hibernate(create("{}"));
    expect_scrape(wanted, COUNT_OF(wanted), session);
    cr_assert(stored_bytes() >= MIB && stored_bytes() < 2 * MIB);
    cr_assert_null(strstr(daemon_log(), "no effect"));
}

E2E(observing, each_log_line_is_json_and_holds_no_env_value) {
    SERVE(.templates = "noisy: {" NO_POOL ", start: 'printf \"a\\n\\033[2J\\377\" >&2; exit 1',"
                       " ready: 'false'}");
    const struct session *session = create("{'env': {'KEY': 'hush-hush'}}");
    EXPECT(api("POST", "/v1/sessions", "{'template': 'noisy'}"), 503, NULL);
    EXPECT(api("POST", "/v1/sessions", "{'template': 'a\\nb'}"), 400, NULL);
    destroy(session);
    daemon_stop(warmbox, SIGTERM);

    const char *log = daemon_log();
    EXPECT_TEXT(log, session->id);
    cr_assert_null(strstr(log, "hush-hush"));
    for (const char *line = log, *end; (end = strchr(line, '\n')); line = end + 1) {
        json_t *entry = json_loadb(line, (size_t)(end - line), 0, NULL);
        cr_assert(json_is_object(entry), "not JSON: %.*s", (int)(end - line), line);
        json_decref(entry);
    }
}
