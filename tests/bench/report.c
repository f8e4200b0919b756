#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/units.h"
#include "support/process.h"

static const double target_ratio = 0.6;
static const double target_idle_percent = 0.5;

static const struct {
    const char *name;
    bool has_target;
} rows[ROW_COUNT] = {
    [ROW_WARM] = { "warmbox, warm", true },
    [ROW_SLOW] = { "warmbox, warm, 2 s start", true },
    [ROW_COLD] = { "warmbox, cold", false },
    [ROW_CRUN] = { "crun run", false },
    [ROW_CRUN_OUTPUT] = { "crun run, to its output", false },
    [ROW_BWRAP] = { "bwrap --unshare-all", false },
};

static int compare_samples(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* By nearest rank, so it is always a time that was measured. */
static double percentile_ms(const struct results *results, enum row row, size_t percent) {
    size_t rank = (results->rounds * percent + 99) / 100;
    return (double)results->samples_us[row][rank - 1] / 1000;
}

static bool print_time(const struct results *results, enum row row) {
    double median_ms = percentile_ms(results, row, 50);
    double ratio = median_ms / percentile_ms(results, ROW_CRUN, 50);
    bool met = !rows[row].has_target || ratio <= target_ratio;
    printf("| %-24s | %7.2f | %7.2f | %10.2f | ", rows[row].name, median_ms,
           percentile_ms(results, row, 99), ratio);
    if (rows[row].has_target)
        printf("%.1f, %-6s |\n", target_ratio, met ? "met" : "MISSED");
    else
        printf("%11s |\n", "");
    return met;
}

static bool print_times(const struct results *results) {
    printf("From the start to the end of a first echo; %zu rounds, nothing trimmed:\n\n"
           "| Contender                | p50, ms | p99, ms | p50 / crun | Target      |\n"
           "|--------------------------|--------:|--------:|-----------:|-------------|\n",
           results->rounds);
    bool met = true;
    for (enum row row = 0; row < ROW_COUNT; row++)
        met &= print_time(results, row);
    return met;
}

static bool print_idle(const struct results *results) {
    bool met = results->idle_own_percent < target_idle_percent;
    printf("\nIdle for %s, with %zu sandboxes in full pools:\n\n"
           "| Processes                          | %% of a core | Target      |\n"
           "|------------------------------------|------------:|-------------|\n"
           "| The daemon                         | %11.3f | %.1f, %-6s |\n"
           "| With its Redis, spawner and agents | %11.3f |             |\n",
           unit_format(WB_UNIT_MS, results->idle_ms).text, results->idle_members,
           results->idle_own_percent, target_idle_percent, met ? "met" : "MISSED",
           results->idle_all_percent);
    return met;
}

static void print_line_of(const char *label, const char *const *argv) {
    AUTO_OUTCOME struct outcome outcome = process_run(argv, NULL);
    const char *text = buffer_text(&outcome.out);
    printf("%s%.*s", label, (int)strcspn(text, "\n"), text);
}

static void print_machine(const char *folder) {
    struct utsname system;
    struct sysinfo info;
    uname(&system);
    sysinfo(&info);
    print_line_of("\n", ARGV("sed", "-n", "s/^model name.*: //p", "/proc/cpuinfo"));
    printf(", %d cores, %.0f GiB, load %.1f\n", get_nprocs(),
           (double)info.totalram * info.mem_unit / (double)GIB,
           (double)info.loads[0] / (1 << SI_LOAD_SHIFT));
    printf("Linux %s, cgroup %s, uid %u", system.release,
           access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0 ? "v2" : "v1", geteuid());
    print_line_of(", state on ", ARGV("findmnt", "-no", "FSTYPE", "--target", folder));
    print_line_of("\n", ARGV("crun", "--version"));
    print_line_of(", ", ARGV("bwrap", "--version"));
    putchar('\n');
}

bool report_print(struct results *results, const char *folder) {
    for (enum row row = 0; row < ROW_COUNT; row++)
        qsort(results->samples_us[row], results->rounds, sizeof(uint64_t), compare_samples);
    bool met = print_times(results);
    met &= print_idle(results);
    print_machine(folder);
    return met;
}
