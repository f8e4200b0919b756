/* The sizing of pools: simulated over whole traces, and live over the start of one. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "calls.h"
#include "report.h"
#include "support/wait.h"

#define REPLAY_SECONDS 120
#define MAX_REPLAYED 4096
#define GLANCE_MS 10

static const double target_mean_cost = 0.92, target_worst_cost = 1.25, target_hits = 98;
static const double tolerated_hits = 3, tolerated_idle_share = 0.15;

static json_t *simulate(const char *trace, double cold_start, const char *warmup) {
    AUTO_FREE char *seconds = xasprintf("%.3f", cold_start);
    AUTO_OUTCOME struct outcome outcome =
        process_run(ARGV(WARMBOX_PROGRAM, "simulate", "--json", "--trace", trace, "--cold-start",
                         seconds, "--warmup", warmup),
                    NULL);
    if (outcome.status != 0)
        support_fail("%s", buffer_text(&outcome.err));
    return json_loads(buffer_text(&outcome.out), 0, NULL);
}

static double real_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

bool bench_sizing(const struct bench *bench) {
    static const double cold_starts[] = { 1, 5, 30 };
    double log_sum = 0, cases = 0, worst_cost = 0, worst_hits = 100;
    puts("| Trace | Cold start, s | Hits, % | Best fixed size | Idle time against that "
         "|\n|---|---:|---:|---:|---:|");
    for (char **trace = bench->traces.items; *trace; trace++)
        for (size_t i = 0; i < COUNT_OF(cold_starts); i++) {
            json_auto_t *result = simulate(*trace, cold_starts[i], "0.1");
            double hits = 100 * real_at(result, "hit_rate"), cost = real_at(result, "cost_ratio");
            printf("| %s | %g | %.2f | %.0f | %.2f |\n", basename(*trace), cold_starts[i], hits,
                   real_at(json_object_get(result, "best_fixed"), "size"), cost);
            log_sum += log(cost);
            cases++;
            worst_cost = fmax(worst_cost, cost);
            worst_hits = fmin(worst_hits, hits);
        }
    putchar('\n');
    bool met =
        report_target("The geometric mean of the ratios", exp(log_sum / cases), target_mean_cost);
    met &= report_target("The highest", worst_cost, target_worst_cost);
    return report_minimum("The lowest hit rate, in %", worst_hits, target_hits) && met;
}

void replay_prepare(const struct daemon *daemon) {
    daemon_configure(
        daemon, &(struct settings){ .template = "pool: {min: 0, max: 200}, " START_OF_SECONDS(1) });
}

struct replay {
    const struct daemon *daemon;
    double arrivals[MAX_REPLAYED];
    struct call *claims[MAX_REPLAYED];
    size_t count, sent, answered, hits;
    double idle_seconds, cold_start, stock;
};

/* Writes the stretch to a file of its own. */
static void cut_stretch(struct replay *replay, const char *trace, const char *stretch) {
    FILE *in = fopen(trace, "re"), *out = fopen(stretch, "we");
    double *next = replay->arrivals;
    while (in && out && replay->count < MAX_REPLAYED && fscanf(in, "%lf", next) == 1 &&
           *next < REPLAY_SECONDS) {
        fprintf(out, "%f\n", *next++);
        replay->count++;
    }
    if (!in || !out || fclose(in) != 0 || fclose(out) != 0 || replay->count < 2)
        support_fail("%s must start with seconds from 0, a line each", trace);
}

static void take_answers(struct replay *replay) {
    for (; replay->answered < replay->sent && replay->claims[replay->answered]->done;
         replay->answered++) {
        json_auto_t *session = take_reply(replay->claims[replay->answered]);
        replay->hits += json_is_true(json_object_get(session, "warm"));
        json_decref(ask_session(replay->daemon, session, "DELETE", "", NULL));
    }
}

static void watch_pool(struct replay *replay, double elapsed) {
    json_auto_t *reply = ask(replay->daemon, "GET", "/v1/pools", NULL);
    const json_t *pool = json_array_get(json_object_get(reply, "pools"), 0);
    replay->idle_seconds += elapsed * real_at(pool, "ready");
    replay->cold_start = real_at(pool, "cold_start_seconds");
    replay->stock = real_at(pool, "ready") + real_at(pool, "starting");
}

static void play(struct replay *replay) {
    const struct request claim = { .method = "POST", .path = "/v1/sessions", .body = "{}" };
    uint64_t began_us = clock_steady_us();
    for (double before = 0; replay->answered < replay->count;) {
        double now = (double)(clock_steady_us() - began_us) / 1e6;
        for (; replay->sent < replay->count && replay->arrivals[replay->sent] <= now;
             replay->sent++)
            replay->claims[replay->sent] = call_start(&replay->daemon->api, &claim);
        watch_pool(replay, now - before);
        before = now;
        take_answers(replay);
        client_run(GLANCE_MS);
    }
    double starts = daemon_metric(replay->daemon, "warmbox_sandbox_starts_total", NULL);
    replay->idle_seconds += replay->cold_start * (starts - (double)replay->count - replay->stock);
}

bool bench_replay(const struct bench *bench) {
    AUTO_FREE struct replay *replay = NEW(struct replay);
    AUTO_FREE char *stretch = xasprintf("%s/stretch", bench->daemon->folder);
    replay->daemon = bench->daemon;
    cut_stretch(replay, bench->traces.items[0], stretch);
    play(replay);

    json_auto_t *model = simulate(stretch, replay->cold_start, "0");
    double hits = 100 * (double)replay->hits / (double)replay->count;
    double its_hits = 100 * real_at(model, "hit_rate"), its_idle = real_at(model, "idle_seconds");
    printf("%zu claims of %s, with a cold start of %.2f s.\n\n| | Hits, %% | Idle seconds "
           "|\n|---|---:|---:|\n"
           "| Live | %.1f | %.0f |\n| Simulated | %.1f | %.0f |\n\n",
           replay->count, basename(bench->traces.items[0]), replay->cold_start, hits,
           replay->idle_seconds, its_hits, its_idle);
    bool met =
        report_target("The difference in hits, in points", fabs(hits - its_hits), tolerated_hits);
    return report_target("That in idle time, as a share", fabs(replay->idle_seconds / its_idle - 1),
                         tolerated_idle_share) &&
           met;
}
