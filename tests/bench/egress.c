/* The same curl and server, with and without the proxy, in a network that nothing can leave. */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"
#include "calls.h"
#include "origin.h"
#include "report.h"
#include "support/internet.h"
#include "support/wait.h"
#include "usage.h"

static const double target_ratio = 0.5;
static const double target_growth_mib = 16;

enum { DOWNLOAD_ROUNDS = 5, SMALL_BYTES = 1024 };
enum { DIRECT, TUNNEL, KEYED, WAYS };

static struct internet *internet;

struct scene {
    const struct daemon *daemon;
    json_t *plain, *keyed; /* sessions */
    pid_t server;
    uint64_t bytes;                /* of each request */
    uint64_t direct_us, server_ns; /* all direct requests, and the server's CPU time in them */
};

void egress_prepare(const struct daemon *daemon) {
    internet_gain_rights();
    internet = internet_enter(daemon->folder);
    internet_name(internet, PUBLIC_ADDRESS, DOWNLOAD_HOST);
    setenv("BENCH_SECRET", ORIGIN_SECRET, true);
    AUTO_FREE char *yaml =
        xasprintf("egress: {ca_file: '%s'}\n"
                  "credentials: {key: {hosts: [" DOWNLOAD_HOST "], secret_env: BENCH_SECRET}}",
                  internet->ca_file);
    const char *template = "egress: {allow: [" DOWNLOAD_HOST "]}, credentials: [key]";
    daemon_configure(daemon, &(struct settings){ .yaml = yaml, .template = template });
}

/* Loading all of the host's roots would take longer than a small request, so each has a short file.
 */
static char *curl_script(const struct scene *scene, const char *ca_file, const char *way) {
    return xasprintf("/usr/bin/curl -qfsS -o /dev/null -w '%%{size_download} %%{time_total}' "
                     "--cacert \"%s\" https://" DOWNLOAD_HOST "/%s/%" PRIu64,
                     ca_file, way, scene->bytes);
}

static uint64_t time_in_report(const struct scene *scene, const char *report) {
    char *seconds;
    if (strtoull(report, &seconds, 10) != scene->bytes)
        support_fail("curl did not get %" PRIu64 " bytes: %s", scene->bytes, report);
    return (uint64_t)(strtod(seconds, NULL) * 1e6);
}

static uint64_t time_direct(void *data, const char *word) {
    (void)word;
    struct scene *scene = data;
    AUTO_FREE char *script = curl_script(scene, internet->ca_file, "plain");
    uint64_t before_ns = usage_read(scene->server).own_ns;
    AUTO_OUTCOME struct outcome curl = process_run(ARGV("env", "-i", "sh", "-c", script), NULL);
    uint64_t elapsed_us = time_in_report(scene, buffer_text(curl.status ? &curl.err : &curl.out));
    scene->server_ns += usage_read(scene->server).own_ns - before_ns;
    scene->direct_us += elapsed_us;
    return elapsed_us;
}

static uint64_t time_inside(const struct scene *scene, const json_t *session, const char *way) {
    AUTO_FREE char *script = curl_script(scene, "$NODE_EXTRA_CA_CERTS", way);
    json_auto_t *exec = run_script(scene->daemon, session, script, false);
    return time_in_report(scene, text_at(exec, "stdout"));
}

static uint64_t time_tunnel(void *scene, const char *word) {
    (void)word;
    return time_inside(scene, ((struct scene *)scene)->plain, "plain");
}

static uint64_t time_keyed(void *scene, const char *word) {
    (void)word;
    return time_inside(scene, ((struct scene *)scene)->keyed, "keyed");
}

/* Prints a table, and gives each way's median. */
static void compare(struct bench bench, struct scene *scene, size_t rounds, double p50_ms[WAYS]) {
    struct series ways[WAYS] = {
        [DIRECT] = { .name = "Direct, on the host", time_direct },
        [TUNNEL] = { .name = "Through the tunnel", time_tunnel },
        [KEYED] = { .name = "With a credential", time_keyed },
    };
    bench.rounds = rounds;
    scene->direct_us = scene->server_ns = 0;
    race(&bench, ways, WAYS, scene);
    printf("%s on a new connection:\n\n", unit_format(WB_UNIT_BYTES, scene->bytes).text);
    report_times(ways, WAYS);
    for (int way = 0; way < WAYS; way++)
        p50_ms[way] = series_ms(&ways[way], 50);
    series_done(ways, WAYS);
}

static void measure_small_requests(const struct bench *bench, struct scene *scene) {
    double ms[WAYS];
    scene->bytes = SMALL_BYTES;
    compare(*bench, scene, bench->rounds, ms);
    printf("- The tunnel adds %.2f ms to the p50, and a credential %.2f ms in all\n\n",
           ms[TUNNEL] - ms[DIRECT], ms[KEYED] - ms[DIRECT]);
}

static bool measure_downloads(const struct bench *bench, struct scene *scene) {
    double ms[WAYS], before_mib = usage_peak_mib(bench->daemon->pid);
    scene->bytes = bench->large_bytes;
    compare(*bench, scene, MIN(bench->rounds, DOWNLOAD_ROUNDS), ms);
    double after_mib = usage_peak_mib(bench->daemon->pid);
    double at_1_ms = (double)scene->bytes / (double)MIB * 1000;

    report_figures("MiB/s", FIGURES({ "Direct, on the host", at_1_ms / ms[DIRECT] },
                                    { "Through the tunnel", at_1_ms / ms[TUNNEL] },
                                    { "With a credential", at_1_ms / ms[KEYED] }));
    report_figures("MiB", FIGURES({ "The daemon's peak before them", before_mib },
                                  { "Its peak after them", after_mib }));
    printf("- The server was busy for %.0f%% of the direct downloads\n",
           (double)scene->server_ns / 10 / (double)scene->direct_us);
    printf("- Speed with a credential / direct: %.3g\n", ms[DIRECT] / ms[KEYED]);
    bool met =
        report_minimum("Speed through the tunnel / direct", ms[DIRECT] / ms[TUNNEL], target_ratio);
    met &= report_target("Growth of the daemon's peak, in MiB", after_mib - before_mib,
                         target_growth_mib);
    return met;
}

bool bench_egress(const struct bench *bench) {
    struct scene scene = {
        .daemon = bench->daemon,
        .server = origin_start(PUBLIC_ADDRESS, internet->server_file),
        .plain = ask(bench->daemon, "POST", "/v1/sessions", "{\"credentials\": []}"),
        .keyed = ask(bench->daemon, "POST", "/v1/sessions", "{}"),
    };
    measure_small_requests(bench, &scene);
    bool met = measure_downloads(bench, &scene);
    (void)kill(scene.server, SIGKILL);
    (void)process_wait(scene.server);
    json_decref(scene.plain);
    json_decref(scene.keyed);
    internet_free(internet);
    return met;
}
