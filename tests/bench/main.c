/* Races a warm claim against starting a container, then watches the daemon do nothing. */
#include <getopt.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "claim.h"
#include "report.h"
#include "runtime.h"
#include "support/wait.h"
#include "usage.h"

enum { DEFAULT_ROUNDS = 300, MAX_ROUNDS = 100000, DEFAULT_IDLE_S = 20 };

static const char help[] =
    "Usage: warmbox-bench [--rounds N] [--idle DURATION]\n"
    "\n"
    "  --rounds N       Samples of each contender (300; at most 100000)\n"
    "  --idle DURATION  How long to watch the idle daemon (20s; 1s to 1h)\n"
    "\n"
    "The daemon's state goes under TMPDIR (/var/tmp), which must be on a disk.\n"
    "The status is 1 if a target is missed.\n";

static uint64_t parse_value(const char *option, enum wb_unit unit, uint64_t min, uint64_t max) {
    uint64_t value = 0;
    struct wb_error err;
    if (unit_parse(unit, optarg, min, max, &value, &err) < 0) {
        fprintf(stderr, "warmbox-bench: %s: %s\n", option, err.message);
        exit(2);
    }
    return value;
}

static void parse_options(int argc, char **argv, struct results *results) {
    static const struct option options[] = { { "rounds", required_argument, NULL, 'r' },
                                             { "idle", required_argument, NULL, 'i' },
                                             { "help", no_argument, NULL, 'h' },
                                             { 0 } };
    int option;
    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'r' || option == 'i') {
        if (option == 'r')
            results->rounds = parse_value("--rounds", WB_UNIT_COUNT, 1, MAX_ROUNDS);
        else
            results->idle_ms = parse_value("--idle", WB_UNIT_MS, SECOND_MS, HOUR_MS);
    }
    if (option != -1 || optind < argc) {
        fputs(help, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
}

/* In memory, Redis's fsync would cost nothing. */
static void require_disk(const char *folder) {
    struct statfs filesystem;
    if (statfs(folder, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC)
        support_fail("%s is in memory: set TMPDIR to a folder on a disk", folder);
}

static const enum row contenders[] = { ROW_WARM, ROW_CRUN, ROW_SLOW, ROW_BWRAP, ROW_COLD };

static void take_sample(const struct daemon *daemon, enum row row, struct results *results,
                        size_t round) {
    char word[17];
    text_random(word, sizeof word - 1);
    uint64_t *sample_us = &results->samples_us[row][round];
    if (row == ROW_CRUN) {
        struct runtime_times times = runtime_time_crun(daemon->folder, word);
        *sample_us = times.exit_us;
        results->samples_us[ROW_CRUN_OUTPUT][round] = times.output_us;
    } else if (row == ROW_BWRAP) {
        *sample_us = runtime_time_bwrap(daemon->folder, word).exit_us;
    } else if (row == ROW_COLD) {
        *sample_us = claim_time_us(daemon, TEMPLATE_COLD, false, word);
    } else {
        const char *template = row == ROW_SLOW ? TEMPLATE_SLOW : TEMPLATE_WARM;
        *sample_us = claim_time_us(daemon, template, true, word);
    }
}

/* Both the first place and the stride rotate. The count is prime, so every stride visits all, and
 * each contender follows each of the others. */
static void race(const struct daemon *daemon, struct results *results) {
    const size_t count = COUNT_OF(contenders);
    claim_await_full(daemon);
    for (size_t round = 0; round < results->rounds; round++) {
        size_t stride = 1 + round % (count - 1);
        for (size_t turn = 0; turn < count; turn++) {
            claim_await_quiet(daemon);
            take_sample(daemon, contenders[(round + turn * stride) % count], results, round);
        }
    }
}

static void watch_idle(const struct daemon *daemon, struct results *results) {
    results->idle_members = claim_await_full(daemon);
    struct usage before = usage_read(daemon->pid);
    if (before.own_ns == 0 || before.processes < results->idle_members)
        support_fail("/proc does not show the CPU time of the daemon and of its sandboxes");
    uint64_t start_us = clock_steady_us();
    client_run(results->idle_ms);
    struct usage after = usage_read(daemon->pid);
    double percent_ns = (double)(clock_steady_us() - start_us) * 1000 / 100;
    if (after.processes != before.processes)
        support_fail("the idle daemon went from %zu processes to %zu", before.processes,
                     after.processes);
    results->idle_own_percent = (double)(after.own_ns - before.own_ns) / percent_ns;
    results->idle_all_percent = (double)(after.all_ns - before.all_ns) / percent_ns;
}

int main(int argc, char **argv) {
    struct results results = { .rounds = DEFAULT_ROUNDS, .idle_ms = DEFAULT_IDLE_S * SECOND_MS };
    parse_options(argc, argv, &results);
    for (enum row row = 0; row < ROW_COUNT; row++)
        results.samples_us[row] = xcalloc(results.rounds, sizeof(uint64_t));

    setenv("TMPDIR", "/var/tmp", false);
    struct daemon *daemon = daemon_new();
    require_disk(daemon->folder);
    claim_start_daemon(daemon);
    runtime_prepare(daemon->folder);
    fprintf(stderr, "Racing for %zu rounds, then idling.\n", results.rounds);
    race(daemon, &results);
    watch_idle(daemon, &results);
    bool met = report_print(&results, daemon->folder);

    for (enum row row = 0; row < ROW_COUNT; row++)
        free(results.samples_us[row]);
    client_close();
    return daemon_free(daemon, false) && met ? 0 : 1;
}
