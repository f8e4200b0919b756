/* Races a warm claim against starting a container. */
#include "calls.h"
#include "report.h"
#include "runtime.h"

static const double target_share = 0.6;

enum { CRUN, WARM, SLOW, COLD, BWRAP, CRUN_OUTPUT, ROWS };

struct track {
    const struct daemon *daemon;
    struct series *crun_output;
};

static uint64_t time_crun(void *data, const char *word) {
    const struct track *track = data;
    struct runtime_times times = runtime_time_crun(track->daemon->folder, word);
    series_add(track->crun_output, times.output_us);
    return times.exit_us;
}

static uint64_t time_bwrap(void *track, const char *word) {
    return runtime_time_bwrap(((struct track *)track)->daemon->folder, word).exit_us;
}

static uint64_t time_warm(void *track, const char *word) {
    return time_claim_us(((struct track *)track)->daemon, TEMPLATE_WARM, word);
}

static uint64_t time_slow(void *track, const char *word) {
    return time_claim_us(((struct track *)track)->daemon, TEMPLATE_SLOW, word);
}

static uint64_t time_cold(void *track, const char *word) {
    return time_claim_us(((struct track *)track)->daemon, TEMPLATE_COLD, word);
}

bool bench_claim(const struct bench *bench) {
    struct series rows[ROWS] = {
        [CRUN] = { .name = "crun run", time_crun },
        [WARM] = { .name = "warmbox, warm", time_warm },
        [SLOW] = { .name = "warmbox, warm, 2 s start", time_slow },
        [COLD] = { .name = "warmbox, cold", time_cold },
        [BWRAP] = { .name = "bwrap --unshare-all", time_bwrap },
        [CRUN_OUTPUT] = { .name = "crun run, to its output" },
    };
    runtime_prepare(bench->daemon->folder);
    race(bench, rows, CRUN_OUTPUT, &(struct track){ bench->daemon, &rows[CRUN_OUTPUT] });

    report_times(rows, ROWS);
    double crun_ms = series_ms(&rows[CRUN], 50);
    bool met =
        report_target("Warm p50 / crun's", series_ms(&rows[WARM], 50) / crun_ms, target_share);
    met &= report_target("The same with a 2 s start", series_ms(&rows[SLOW], 50) / crun_ms,
                         target_share);
    series_done(rows, ROWS);
    return met;
}
