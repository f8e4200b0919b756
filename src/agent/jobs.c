#include "agent/jobs.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <utlist.h>

#include "agent/hold.h"
#include "base/memory.h"
#include "base/units.h"

#define MAX_RUNNING 256
#define MAX_RESULTS 1024
/* The agent is outside the workload's memory cap, so it bounds all kept output by itself. */
#define OUTPUT_BUDGET (64 * MIB)
#define SMALL_RESULT (8 * KIB) /* all of these together are too little to be worth dropping */
#define LEAST_CAPTURE (64 * KIB)

/* Each list is oldest first. */
static struct job *running, *ended;
static size_t running_count, ended_count;
static size_t output_bytes;

static size_t footprint(const struct job *job) {
    return job->streams[STREAM_OUT].capture.capacity + job->streams[STREAM_ERR].capture.capacity;
}

struct job *jobs_find(uint64_t id, struct wb_error *err) {
    struct job *lists[] = { running, ended }, *job, *latest = NULL;
    for (size_t i = 0; i < COUNT_OF(lists) && !latest; i++)
        DL_FOREACH(lists[i], job)
            if ((job->info.id == id || JOB_WITH_PID(job->info.pid) == id) && !job->transient)
                latest = job;
    if (!latest)
        wb_fail(err, WB_NOT_FOUND, "no such command among the session's last %d", MAX_RESULTS);
    return latest;
}

struct job *jobs_start(const struct job_spec *spec, struct wb_error *err) {
    struct wb_error unknown;
    struct job *job = NULL;
    if (running_count >= MAX_RUNNING)
        wb_fail(err, WB_THROTTLED, "the session already runs %d commands and transfers",
                MAX_RUNNING);
    else if (spec->kind != JOB_FILES && jobs_find(spec->id, &unknown))
        wb_fail(err, WB_CONFLICT, "that command has been started already");
    else
        job = job_new(spec, err);
    if (job) {
        DL_APPEND(running, job);
        running_count++;
    }
    return job;
}

void jobs_signal(int signal) {
    struct job *job;
    DL_FOREACH(running, job)
        if (job->phase == PHASE_RUNNING)
            tree_signal(&job->tree, signal);
}

bool jobs_have_foreground(void) {
    const struct job *job;
    DL_SEARCH_SCALAR(running, job, foreground, true);
    return job != NULL;
}

void jobs_watch(void) {
    struct job *job;
    DL_FOREACH(running, job)
        job_watch(job);
}

void jobs_reap(void) {
    int status;
    struct job *job;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        DL_FOREACH(running, job)
            if (job->phase == PHASE_RUNNING && job->tree.root == pid)
                job_exited(job, status);
}

static void report(struct buffer *out, const struct job *job) {
    if (!out || job->transient || job->acknowledged)
        return;
    struct job_info info = job_describe(job);
    size_t begun = frame_begin(out, 0, MSG_FINISHED);
    job_info_put(out, &info);
    frame_end(out, begun);
}

static void forget(struct job **list, struct job *job) {
    DL_DELETE(*list, job);
    output_bytes -= footprint(job);
    job_free(job);
}

/* Over the budget, old results lose their output first. If that is not enough, the running job
 * keeps less than its limit. One job alone can always reach its limit. */
static void enforce_budget(struct job *grown) {
    struct job *job;
    DL_FOREACH(ended, job) {
        if (output_bytes - footprint(grown) <= OUTPUT_BUDGET)
            return;
        if (job->viewers > 0 || footprint(job) <= SMALL_RESULT)
            continue;
        output_bytes -= footprint(job);
        for (int i = 0; i < STREAM_COUNT; i++)
            capture_drop(&job->streams[i].capture);
    }
    for (int i = 0; i < STREAM_COUNT && output_bytes - footprint(grown) > OUTPUT_BUDGET; i++) {
        struct capture *capture = &grown->streams[i].capture;
        capture->limit = MIN(capture->limit, MAX(capture->capacity, LEAST_CAPTURE));
    }
}

/* Results pile up unacknowledged only while no owner starts jobs, so these too are bounded. */
static void keep_result(struct job *result) {
    DL_DELETE(running, result);
    DL_APPEND(ended, result);
    ended_count++;
    struct job *job, *next;
    DL_FOREACH_SAFE(ended, job, next) {
        if (ended_count <= MAX_RESULTS)
            break;
        if (job->acknowledged && job->viewers == 0) {
            forget(&ended, job);
            ended_count--;
        }
    }
}

void jobs_advance(struct buffer *out) {
    uint64_t now_ms = hold_free_ms();
    struct job *job, *next;
    DL_FOREACH_SAFE(running, job, next) {
        size_t before = footprint(job);
        if (job->phase != PHASE_ENDED)
            job_advance(job, now_ms);
        output_bytes += footprint(job) - before;
        if (footprint(job) > before)
            enforce_budget(job);
        if (job->phase != PHASE_ENDED || (job->transient && job->viewers > 0))
            continue;
        running_count--;
        report(out, job);
        if (job->transient)
            forget(&running, job);
        else
            keep_result(job);
    }
}

static int by_start(const void *a, const void *b) {
    uint64_t first = (*(struct job *const *)a)->started_us;
    uint64_t second = (*(struct job *const *)b)->started_us;
    return (first > second) - (first < second);
}

void jobs_list(struct buffer *out) {
    AUTO_FREE struct job **all = xcalloc(running_count + ended_count, sizeof(struct job *));
    size_t count = 0;
    struct job *lists[] = { running, ended }, *job;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        DL_FOREACH(lists[i], job)
            if (!job->transient)
                all[count++] = job;
    qsort(all, count, sizeof(struct job *), by_start);
    for (size_t i = 0; i < count; i++) {
        struct job_info info = job_describe(all[i]);
        job_info_put(out, &info);
    }
}

void jobs_repeat_results(struct buffer *out) {
    struct job *job;
    DL_FOREACH(ended, job)
        report(out, job);
}
