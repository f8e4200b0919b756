/* Races the code interpreter's pool against an empty one. interpreter.mjs takes the times. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "report.h"
#include "support/wait.h"

#define TEMPLATE_EXAMPLE "code-interpreter-v1"

enum { MAX_ROUNDS = 30, TARGET_TIMES = 20 };
enum { WARM, COLD, ROWS };

struct driver {
    pid_t pid;
    int orders;
    FILE *replies;
};

/* The example with a pool of a fixed size, and a copy of its template with none. */
static const char add_example[] =
    "cp -r \"$1\" \"$2\" && sed -i '/^templates:/d' \"$3\" &&\n"
    "sed 's/^  " TEMPLATE_EXAMPLE ":/& \\&example/; s/pool: .*/pool: {min: 2, max: 2}/' "
    "\"$1.yaml\" >>\"$3\" &&\n"
    "echo '  " TEMPLATE_COLD ": {<<: *example, pool: {max: 0}}' >>\"$3\"";

void interpreter_prepare(const struct daemon *daemon) {
    const char *example = REPOSITORY "/deploy/code-interpreter";
    daemon_configure(daemon, &(struct settings){ 0 });
    AUTO_OUTCOME struct outcome outcome = process_run(
        ARGV("sh", "-c", add_example, "sh", example, daemon->folder, daemon->config_path), NULL);
    if (outcome.status != 0)
        support_fail("write the config: %s", buffer_text(&outcome.err));
}

static struct driver start_driver(const struct daemon *daemon) {
    AUTO_FREE char *key = xasprintf("e2b_%s", daemon->api.token);
    setenv("WARMBOX_URL", daemon->api.url, true);
    setenv("WARMBOX_TOKEN", daemon->api.token, true);
    setenv("E2B_API_URL", daemon->api.url, true);
    setenv("E2B_SANDBOX_URL", daemon->api.url, true);
    setenv("E2B_API_KEY", key, true);
    setenv("E2B_DOMAIN", "localhost", true);

    int in[2], out[2];
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
        support_fail("make a pipe: %s", strerror(errno));
    const char *script = REPOSITORY "/tests/bench/interpreter.mjs";
    pid_t pid = process_start(ARGV("node", script), in[0], out[1], STDERR_FILENO);
    fd_release(&in[0]);
    fd_release(&out[1]);
    return (struct driver){ pid, in[1], fdopen(out[0], "r") };
}

static void stop_driver(struct driver *driver) {
    fd_release(&driver->orders);
    (void)process_wait(driver->pid);
    (void)fclose(driver->replies);
}

/* `expected` is how the script's line ends. */
static uint64_t time_template(const struct driver *driver, const char *template,
                              const char *expected) {
    char line[64], *rest;
    if (dprintf(driver->orders, "%s\n", template) < 0 || !fgets(line, sizeof line, driver->replies))
        support_fail("interpreter.mjs has ended");
    uint64_t elapsed_us = strtoull(line, &rest, 10);
    if (!text_equal(rest, expected))
        support_fail("a claim of %s was%s", template, rest);
    return elapsed_us;
}

static uint64_t time_warm(void *driver, const char *word) {
    (void)word;
    return time_template(driver, TEMPLATE_EXAMPLE, " warm\n");
}

static uint64_t time_cold(void *driver, const char *word) {
    (void)word;
    return time_template(driver, TEMPLATE_COLD, " cold\n");
}

bool bench_interpreter(const struct bench *bench) {
    struct series rows[ROWS] = {
        [WARM] = { .name = "create and import pandas, warm", time_warm },
        [COLD] = { .name = "The same with an empty pool", time_cold },
    };
    struct driver driver = start_driver(bench->daemon);
    struct bench shorter = *bench;
    shorter.rounds = MIN(bench->rounds, MAX_ROUNDS);
    shorter.neighbour = driver.pid;
    race(&shorter, rows, ROWS, &driver);
    stop_driver(&driver);

    report_times(rows, ROWS);
    bool met =
        report_minimum("An empty pool's p50 / the warm one",
                       series_ms(&rows[COLD], 50) / series_ms(&rows[WARM], 50), TARGET_TIMES);
    series_done(rows, ROWS);
    return met;
}
