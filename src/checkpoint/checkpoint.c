/* The loop's side: each save and read is a task, which waits for its turn and then gets a thread.
 */
#include "checkpoint/checkpoint.h"

#include <utlist.h>

#include "base/memory.h"
#include "checkpoint/merge.h"
#include "checkpoint/view.h"
#include "loop/worker.h"

#define MAX_RUNNING 32 /* in each lane */

/* Each sort has its own lane, so that slow clients hold up no save or restore. */
struct lane {
    size_t running;
    struct task *waiting;
};

struct checkpoints {
    uv_loop_t *loop;
    struct commons commons;
    struct collector *collector;
    struct lane saves, restores, downloads;
    size_t tasks;
};

struct task {
    struct checkpoints *checkpoints;
    struct worker *worker;
    struct lane *lane;
    enum { TASK_WAITING, TASK_RUNNING, TASK_OVER } state;
    char *tenant;
    struct wb_tree tree; /* that it starts from */
    struct hold hold;
    void *data;
    struct task *prev, *next;
};

struct checkpoint_save {
    struct task task;
    struct checkpoint_save_events events;
    uint64_t quota_bytes;
    struct wb_tree result;
};

struct checkpoint_read {
    struct task task;
    struct checkpoint_read_events events;
    enum checkpoint_view view;
    char *path;
};

struct checkpoints *checkpoints_open(uv_loop_t *loop, struct redis *redis,
                                     const struct config *config, struct wb_error *err) {
    struct relay *relay = relay_open(loop, redis, err);
    if (!relay)
        return NULL;
    struct checkpoints *checkpoints = NEW(struct checkpoints);
    struct commons *commons = &checkpoints->commons;
    checkpoints->loop = loop;
    commons->relay = relay;
    commons->cache = cache_new();
    commons->compressors = compressors_new();
    commons->gauge.configured_bytes = config->store_max_bytes;
    checkpoints->collector = collector_open(loop, relay_connection(relay), &commons->gauge);
    return checkpoints;
}

void checkpoints_close(struct checkpoints *checkpoints) {
    if (!checkpoints)
        return;
    while (checkpoints->tasks > 0)
        (void)uv_run(checkpoints->loop, UV_RUN_ONCE);
    collector_close(checkpoints->collector);
    relay_close(checkpoints->commons.relay);
    cache_free(checkpoints->commons.cache);
    compressors_free(checkpoints->commons.compressors);
    free(checkpoints);
}

void checkpoints_configure(struct checkpoints *checkpoints, const struct config *config) {
    collector_configure(checkpoints->collector, config->store_max_bytes);
}

void checkpoints_collect(struct checkpoints *checkpoints) {
    collector_wake(checkpoints->collector);
}

struct checkpoints_usage checkpoints_usage(const struct checkpoints *checkpoints) {
    const struct gauge *gauge = &checkpoints->commons.gauge;
    return (struct checkpoints_usage){ .bytes = gauge->bytes, .max_bytes = gauge->max_bytes };
}

static void lane_advance(struct lane *lane) {
    while (lane->waiting && lane->running < MAX_RUNNING) {
        struct task *task = lane->waiting;
        DL_DELETE(lane->waiting, task);
        task->state = TASK_RUNNING;
        lane->running++;
        task->checkpoints->commons.busy++;
        worker_start(task->worker);
    }
}

/* A task is the first member of what owns it, so the job's data is both. */
static void task_init(struct task *task, struct checkpoints *checkpoints,
                      const struct worker_job *job, const char *tenant, const struct wb_tree *tree,
                      void *data) {
    *task = (struct task){ .checkpoints = checkpoints,
                           .state = TASK_OVER,
                           .tenant = xstrdup(tenant),
                           .tree = *tree,
                           .data = data };
    task->worker = worker_new(checkpoints->loop, job, task);
    collector_add_hold(checkpoints->collector, &task->hold);
    checkpoints->tasks++;
}

static void task_join(struct task *task, struct lane *lane) {
    task->lane = lane;
    task->state = TASK_WAITING;
    DL_APPEND(lane->waiting, task);
    lane_advance(lane);
}

/* Its thread has ended, or it never had one. */
static void task_leave(struct task *task) {
    if (task->state == TASK_WAITING) {
        DL_DELETE(task->lane->waiting, task);
    } else if (task->state == TASK_RUNNING) {
        task->lane->running--;
        task->checkpoints->commons.busy--;
        lane_advance(task->lane);
    }
    task->state = TASK_OVER;
}

static void task_cancel(struct task *task) {
    if (task->state == TASK_WAITING)
        task_leave(task);
    worker_free(task->worker);
}

static void task_free(void *data) {
    struct task *task = data;
    task_leave(task);
    collector_end_hold(task->checkpoints->collector, &task->hold);
    task->checkpoints->tasks--;
    free(task->tenant);
    free(task);
}

static struct depot depot_of(struct task *task) {
    return (struct depot){ .commons = &task->checkpoints->commons,
                           .tenant = task->tenant,
                           .hold = &task->hold };
}

static int run_save(struct worker *worker, void *data, struct wb_error *err) {
    struct checkpoint_save *save = data;
    AUTO_DEPOT struct depot depot = depot_of(&save->task);
    depot.cached = true;
    depot.quota_bytes = save->quota_bytes;
    AUTO_ENTRY_READER struct entry_reader changes = { .read = worker_take,
                                                      .source = worker,
                                                      .of_changes = true };
    if (merge_changes(&depot, &save->task.tree, &changes, &save->result, err) < 0)
        return -1;
    return worker_skip_input(worker, err);
}

static void on_save_drained(void *data) {
    struct checkpoint_save *save = data;
    save->events.drained(save->task.data);
}

static void on_saved(void *data, const struct wb_error *outcome) {
    struct checkpoint_save *save = data;
    task_leave(&save->task);
    save->events.done(save->task.data, outcome, &save->result);
}

static const struct worker_job save_job = {
    .run = run_save,
    .drained = on_save_drained,
    .done = on_saved,
    .gone = task_free,
};

struct checkpoint_save *checkpoint_save_new(struct checkpoints *checkpoints, const char *tenant,
                                            uint64_t quota_bytes, const struct wb_tree *parent,
                                            const struct checkpoint_save_events *events,
                                            void *data) {
    struct checkpoint_save *save = NEW(struct checkpoint_save);
    save->events = *events;
    save->quota_bytes = quota_bytes;
    task_init(&save->task, checkpoints, &save_job, tenant, parent, data);
    task_join(&save->task, &checkpoints->saves);
    return save;
}

bool checkpoint_save_write(struct checkpoint_save *save, const void *bytes, size_t size) {
    return worker_write(save->task.worker, bytes, size);
}

void checkpoint_save_end(struct checkpoint_save *save) {
    worker_end(save->task.worker);
}

void checkpoint_save_free(struct checkpoint_save *save) {
    if (save)
        task_cancel(&save->task);
}

static int run_read(struct worker *worker, void *data, struct wb_error *err) {
    struct checkpoint_read *read = data;
    AUTO_DEPOT struct depot depot = depot_of(&read->task);
    struct entry_writer sink = { .write = worker_give, .sink = worker };
    return view_write(&depot, read->task.tree.root, read->view, read->path, sink, err);
}

static void on_read_output(void *data, const char *bytes, size_t size) {
    struct checkpoint_read *read = data;
    read->events.output(read->task.data, bytes, size);
}

static void on_read_done(void *data, const struct wb_error *outcome) {
    struct checkpoint_read *read = data;
    task_leave(&read->task);
    read->events.done(read->task.data, outcome);
}

static void on_read_gone(void *data) {
    struct checkpoint_read *read = data;
    free(read->path);
    task_free(&read->task);
}

static const struct worker_job read_job = {
    .run = run_read,
    .output = on_read_output,
    .done = on_read_done,
    .gone = on_read_gone,
};

struct checkpoint_read *checkpoint_read_new(struct checkpoints *checkpoints, const char *tenant,
                                            const struct wb_tree *tree, enum checkpoint_view view,
                                            const char *path,
                                            const struct checkpoint_read_events *events,
                                            void *data) {
    struct checkpoint_read *read = NEW(struct checkpoint_read);
    *read = (struct checkpoint_read){ .events = *events, .view = view };
    read->path = xstrdup(view == CHECKPOINT_VOLUME ? "" : path);
    task_init(&read->task, checkpoints, &read_job, tenant, tree, data);
    if (view == CHECKPOINT_VOLUME) {
        task_join(&read->task, &checkpoints->restores);
    } else if (checkpoints->downloads.running < MAX_RUNNING) {
        task_join(&read->task, &checkpoints->downloads);
    } else {
        struct wb_error why = { 0 };
        (void)wb_fail(&why, WB_THROTTLED,
                      "%d downloads from checkpoints are already under way; try again",
                      MAX_RUNNING);
        worker_refuse(read->task.worker, &why);
    }
    return read;
}

void checkpoint_read_pause(struct checkpoint_read *read, bool paused) {
    worker_pause(read->task.worker, paused);
}

void checkpoint_read_free(struct checkpoint_read *read) {
    if (read)
        task_cancel(&read->task);
}
