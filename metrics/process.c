/* The metrics that Prometheus's own client libraries give every process. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <warmbox/metrics.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"

static void set(struct wb_metrics *metrics, enum wb_metric metric, double value) {
    wb_metrics_clear(metrics, metric);
    wb_metrics_add(metrics, metric, WB_LABELS(WARMBOX_VERSION), value);
}

static void read_descriptors(struct wb_metrics *metrics) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        set(metrics, WB_METRIC_MAX_FDS, (double)limit.rlim_cur);
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    double count = -1; /* the folder's own */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += *entry->d_name != '.';
    (void)closedir(folder);
    set(metrics, WB_METRIC_OPEN_FDS, count);
}

/* Its fields 20 and 22 to 24, as proc(5) counts them. The second is a name, in parentheses. */
static void read_stat(struct wb_metrics *metrics) {
    static double
        started_at; /* worked out once, so that it does not waver and look like a restart */
    AUTO_BUFFER struct buffer stat = { 0 };
    double threads, start_ticks, virtual_bytes, resident_pages;
    if (file_read(AT_FDCWD, "/proc/self/stat", 4 * KIB, &stat) < 0 ||
        sscanf(strrchr(stat.data, ')') + 1,
               "%*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lf %*s %lf "
               "%lf %lf",
               &threads, &start_ticks, &virtual_bytes, &resident_pages) != 4)
        return;
    if (started_at == 0)
        started_at = (double)(clock_unix_ms() - clock_steady_ms()) / SECOND_MS +
                     start_ticks / (double)sysconf(_SC_CLK_TCK);
    set(metrics, WB_METRIC_THREADS, threads);
    set(metrics, WB_METRIC_START_TIME, started_at);
    set(metrics, WB_METRIC_VIRTUAL_BYTES, virtual_bytes);
    set(metrics, WB_METRIC_RESIDENT_BYTES, resident_pages * (double)sysconf(_SC_PAGESIZE));
}

void wb_metrics_read_process(struct wb_metrics *metrics) {
    struct timespec cpu;
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    set(metrics, WB_METRIC_CPU_SECONDS, (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    set(metrics, WB_METRIC_BUILD_INFO, 1);
    read_descriptors(metrics);
    read_stat(metrics);
}
