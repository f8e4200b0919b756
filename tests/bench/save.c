/* What one large save costs the daemon, and another client. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "calls.h"
#include "quiet.h"
#include "report.h"
#include "support/wait.h"
#include "usage.h"

static const double target_peak_mib = 128;
static const double target_ratio = 10;

enum { PAUSE_MS = 10 };

static uint64_t time_warm_claim(void *daemon, const char *word) {
    return time_claim_us(daemon, TEMPLATE_WARM, word);
}

/* A daemon that saves never falls quiet, so the baseline does not wait for that either. */
static void pause_between_samples(const struct daemon *daemon) {
    await_pools(daemon);
    client_run(PAUSE_MS);
}

/* The session is not saved by each call, so the data is all there before the save begins. */
static json_t *create_unsaved_data(const struct bench *bench) {
    json_t *session =
        ask(bench->daemon, "POST", "/v1/sessions", "{\"checkpoint\": {\"when\": \"idle\"}}");
    AUTO_FREE char *script =
        xasprintf("head -c %" PRIu64 " /dev/urandom >data && sync data", bench->large_bytes);
    json_decref(run_script(bench->daemon, session, script, false));
    await_quiet(bench->daemon);
    return session;
}

/* Returns the seconds that the save took. */
static double sample_during_save(const struct bench *bench, struct series *series) {
    json_auto_t *session = create_unsaved_data(bench);
    AUTO_FREE char *path = session_path(session, "/checkpoints");
    uint64_t start_ms = clock_steady_ms();
    struct call *save = call_start(
        &bench->daemon->api, &(struct request){ .method = "POST", .path = path, .body = "{}" });
    do {
        series_sample(series, bench->daemon);
        pause_between_samples(bench->daemon);
    } while (!save->done);
    uint64_t elapsed_ms = clock_steady_ms() - start_ms;

    json_auto_t *checkpoint = take_reply(save);
    if ((uint64_t)number_at(checkpoint, "bytes") < bench->large_bytes)
        support_fail("the checkpoint lacks the data: %s", json_dumps(checkpoint, 0));
    return (double)elapsed_ms / 1000;
}

bool bench_save(const struct bench *bench) {
    enum { QUIET, BUSY, ROWS };
    struct series rows[ROWS] = {
        [QUIET] = { .name = "A warm claim and command", time_warm_claim },
        [BUSY] = { .name = "The same during the save", time_warm_claim },
    };
    while (rows[QUIET].count < bench->rounds) {
        series_sample(&rows[QUIET], bench->daemon);
        pause_between_samples(bench->daemon);
    }
    double before_mib = usage_peak_mib(bench->daemon->pid);
    double seconds = sample_during_save(bench, &rows[BUSY]);
    double after_mib = usage_peak_mib(bench->daemon->pid);

    report_times(rows, ROWS);
    report_figures("MiB", FIGURES({ "The daemon's peak before the save", before_mib },
                                  { "Its peak after it", after_mib }));
    printf("- Saving %s took %.1f s\n", unit_format(WB_UNIT_BYTES, bench->large_bytes).text,
           seconds);
    bool met = report_target("The daemon's peak, in MiB", after_mib, target_peak_mib);
    met &= report_target("p99 during the save / the quiet p50",
                         series_ms(&rows[BUSY], 99) / series_ms(&rows[QUIET], 50), target_ratio);
    series_done(rows, ROWS);
    return met;
}
