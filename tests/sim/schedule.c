#include "schedule.h"

#include <inttypes.h>
#include <stdarg.h>
#include <utlist.h>

#define FIRST_STEADY_MS DAY_MS
#define FIRST_WALL_MS (20000 * DAY_MS)

struct task {
    uint64_t at;
    task_fn *run;
    void *data;
    bool of_daemon;
    struct task *next;
};

struct block {
    struct block *next;
    max_align_t contents[];
};

struct clocks now;

static struct task *tasks; /* soonest first, and then in the order of their making */
static struct block *blocks;
static FILE *trace;
static char failure[200];

void schedule_begin(unsigned seed, FILE *out) {
    srandom(seed);
    now = (struct clocks){ .steady = FIRST_STEADY_MS, .wall = FIRST_WALL_MS };
    trace = out;
    *failure = '\0';
}

bool schedule_step(void) {
    struct task *task = tasks;
    tasks = task->next;
    now.wall += task->at - now.steady;
    now.steady = task->at;
    task->run(task->data);
    return !*failure;
}

const char *schedule_end(void) {
    struct block *block, *next;
    LL_FOREACH_SAFE(blocks, block, next)
        free(block);
    blocks = NULL;
    tasks = NULL;
    return *failure ? failure : NULL;
}

static int by_time(const struct task *queued, const struct task *added) {
    return queued->at > added->at ? 1 : -1;
}

static void add_task(uint64_t delay_ms, task_fn *run, void *data, bool of_daemon) {
    struct task *task = MAKE(struct task);
    *task = (struct task){ now.steady + delay_ms, run, data, of_daemon, NULL };
    LL_INSERT_INORDER(tasks, task, by_time);
}

void world_after(uint64_t delay_ms, task_fn *run, void *data) {
    add_task(delay_ms, run, data, false);
}

void daemon_after(uint64_t delay_ms, task_fn *run, void *data) {
    if (delay_ms != NEVER)
        add_task(delay_ms, run, data, true);
}

void drop_daemon_tasks(void) {
    struct task *task, *next;
    LL_FOREACH_SAFE(tasks, task, next)
        if (task->of_daemon)
            LL_DELETE(tasks, task);
}

uint64_t between(uint64_t least, uint64_t most) {
    return least + (uint64_t)random() % (most - least + 1);
}

bool one_in(uint64_t odds) {
    return between(1, odds) == 1;
}

uint64_t one_of(const uint64_t *values, size_t count) {
    return values[between(0, count - 1)];
}

void *make(size_t size) {
    struct block *block = xcalloc(1, sizeof *block + size);
    LL_PREPEND(blocks, block);
    return block->contents;
}

void note(const char *format, ...) {
    if (!trace)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(trace, "%7" PRIu64 " ", now.steady - FIRST_STEADY_MS);
    vfprintf(trace, format, arguments);
    fputc('\n', trace);
    va_end(arguments);
}

void broken(const char *format, ...) {
    if (*failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    note("BROKEN: %s", failure);
}
