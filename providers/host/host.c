#include "providers/host/host.h"

#include <fcntl.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/purge.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/timer.h"
#include "loop/work.h"
#include "providers/host/sandbox_dir.h"

/* Narrowing is on a claim's path, so it never queues behind a refill. Destroying leaves half of
 * libuv's four worker threads to others. */
enum { MAX_CREATING = 4, MAX_NARROWING = 8, MAX_WORKING = 2 };

#define DESTROY_TIMEOUT_MS MINUTE_MS
/* Later than the builder's own alarm, for one that is stuck in the kernel. */
#define RESULT_TIMEOUT_MS ((ERRAND_TIMEOUT_S + 5) * SECOND_MS)

struct task {
    struct host *host;
    struct lane *lane;
    struct wb_provider_op *op;
    struct wb_sandbox *sandbox;
    void (*work)(void *task); /* for a worker thread; NULL for an errand */
    struct wb_listing *page;
    struct errand errand;
    int result; /* the errand's pipe */
    uv_poll_t poll;
    struct timer *timeout;
    struct task *prev, *next;
};

static struct host *host_of(struct wb_provider *provider) {
    return CONTAINER_OF(provider, struct host, provider);
}

int host_init(struct host *host, const struct wb_provider_context *context, const char *type,
              const char *name, struct wb_error *err) {
    AUTO_FREE char *path = xasprintf("%s/providers/%s", context->state_dir, name);
    host->loop = context->loop;
    host->creating.room = MAX_CREATING;
    host->narrowing.room = MAX_NARROWING;
    host->working.room = MAX_WORKING;
    host->folder = folder_open(AT_FDCWD, path, 0700);
    host->sandboxes = host->folder < 0 ? -1 : folder_open(host->folder, SANDBOX_DIRS, 0700);
    host->spawner = (struct spawner){ .type = type, .folder = host->folder };
    return host->sandboxes < 0 ? wb_fail_errno(err, "make %s", path) : 0;
}

void host_done(struct host *host) {
    spawner_stop(&host->spawner);
    fd_release(&host->sandboxes);
    fd_release(&host->folder);
}

static void complete(void *data) {
    struct wb_provider_op *op = data;
    op->done(op);
}

void host_complete(struct wb_provider *provider, struct wb_provider_op *op) {
    work_defer(host_of(provider)->loop, complete, op);
}

static void advance(struct lane *lane);

static void finish(void *data) {
    struct task *task = data;
    struct wb_provider_op *op = task->op;
    task->lane->room++;
    advance(task->lane); /* first, since `done` may close the provider */
    free(task);
    op->done(op);
}

static void on_poll_closed(uv_handle_t *handle) {
    finish(CONTAINER_OF(handle, struct task, poll));
}

static void end_errand(struct task *task) {
    timer_free(task->timeout);
    uv_close((uv_handle_t *)&task->poll, on_poll_closed);
    fd_release(&task->result);
}

static void on_result(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events; /* the read tells */
    struct task *task = CONTAINER_OF(poll, struct task, poll);
    struct errand_result result;
    if (read(task->result, &result, sizeof result) == sizeof result) {
        task->op->error = result.error;
        *task->sandbox = result.sandbox;
    } else {
        wb_fail(&task->op->error, WB_SYSTEM, "the sandbox's builder was killed, or ran past %d s",
                ERRAND_TIMEOUT_S);
    }
    end_errand(task);
}

static void on_timeout(void *data) {
    struct task *task = data;
    wb_fail(&task->op->error, WB_SYSTEM, "the sandbox's builder is stuck");
    end_errand(task);
}

static void start_errand(struct task *task) {
    struct host *host = task->host;
    task->errand.sandbox = *task->sandbox;
    task->errand.on_disk = host->on_disk;
    task->result = spawner_send(&host->spawner, &task->errand, &task->op->error);
    if (task->result >= 0 && uv_poll_init(host->loop, &task->poll, task->result) < 0) {
        wb_fail_errno(&task->op->error, "wait for the sandbox's builder");
        fd_release(&task->result);
    }
    if (task->result < 0) {
        work_defer(host->loop, finish, task);
        return;
    }
    (void)uv_poll_start(&task->poll, UV_READABLE, on_result);
    task->timeout = timer_new(host->loop, on_timeout, task);
    timer_set(task->timeout, RESULT_TIMEOUT_MS);
}

static void advance(struct lane *lane) {
    struct task *task = lane->waiting;
    if (!task || !lane->room)
        return;
    DL_DELETE(lane->waiting, task);
    lane->room--;
    if (task->work)
        work_start(task->host->loop, task->work, finish, task);
    else
        start_errand(task);
}

static int check_id(const char *id, struct wb_error *err) {
    if (!sandbox_dir_name_is_valid(id))
        return wb_fail(err, WB_INVALID, "a sandbox's id consists of a-z, 0-9 and '-'");
    return 0;
}

/* Clears the outcome. False, with the outcome set, for an id that is not fit to be a file name. */
static bool admit(struct wb_provider_op *op, const struct wb_sandbox *sandbox) {
    op->error = (struct wb_error){ 0 };
    return !sandbox || check_id(sandbox->id, &op->error) == 0;
}

static void submit(struct host *host, struct lane *lane, struct task wanted) {
    if (!admit(wanted.op, wanted.sandbox)) {
        host_complete(&host->provider, wanted.op);
        return;
    }
    struct task *task = NEW(struct task);
    *task = wanted;
    task->host = host;
    task->lane = lane;
    DL_APPEND(lane->waiting, task);
    advance(lane);
}

void host_create(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox, const struct wb_sandbox_spec *spec) {
    struct host *host = host_of(provider);
    struct errand errand = { .kind = ERRAND_CREATE,
                             .limits = spec->limits,
                             .for_setup = spec->for_setup,
                             .paths = { spec->read, spec->write, spec->changeable } };
    TEXT_COPY(errand.image, spec->image);
    submit(host, &host->creating, (struct task){ .op = op, .sandbox = sandbox, .errand = errand });
}

void host_narrow(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox, const struct wb_limits *limits) {
    struct host *host = host_of(provider);
    struct errand errand = { .kind = ERRAND_NARROW, .limits = *limits };
    submit(host, &host->narrowing, (struct task){ .op = op, .sandbox = sandbox, .errand = errand });
}

void host_attach(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox) {
    int sandboxes = host_of(provider)->sandboxes;
    op->stream = -1;
    if (admit(op, sandbox))
        op->stream = sandbox_dir_connect(sandboxes, sandbox->id, &sandbox->pid, &op->error);
    host_complete(provider, op);
}

static int stop(const struct host *host, const char *id, uint64_t deadline_ms,
                struct wb_error *err) {
    AUTO_FD int dir = sandbox_dir_lock(host->sandboxes, id, deadline_ms, err);
    if (dir < 0)
        return -1;
    pid_t pid;
    AUTO_FD int agent = sandbox_dir_find_agent(host->sandboxes, id, &pid, err);
    if (agent < 0 && err->code != WB_GONE)
        return -1;
    const struct demolition demolition = {
        .host = host, .id = id, .dir = dir, .agent = agent, .deadline_ms = deadline_ms
    };
    return host->demolish(&demolition, err) < 0 ? -1 : fd_take(&dir);
}

int host_stop(const struct host *host, const char *id, struct wb_error *err) {
    if (check_id(id, err) < 0)
        return -1;
    return stop(host, id, clock_steady_ms() + DESTROY_TIMEOUT_MS, err);
}

static int destroy(const struct host *host, const char *id, struct wb_error *err) {
    uint64_t deadline_ms = clock_steady_ms() + DESTROY_TIMEOUT_MS;
    AUTO_FD int dir = stop(host, id, deadline_ms, err);
    if (dir < 0)
        return err->code == WB_GONE ? 0 : -1;
    if (purge_tree(host->sandboxes, id, deadline_ms) < 0)
        return wb_fail_errno(err, "remove the sandbox's folder");
    return 0;
}

static void work_destroy(void *data) {
    struct task *task = data;
    struct wb_error error;
    if (destroy(task->host, task->sandbox->id, &error) < 0)
        task->op->error = error;
}

void host_destroy(struct wb_provider *provider, struct wb_provider_op *op,
                  struct wb_sandbox *sandbox) {
    struct host *host = host_of(provider);
    submit(host, &host->working,
           (struct task){ .op = op, .sandbox = sandbox, .work = work_destroy });
}

static void work_list(void *data) {
    struct task *task = data;
    (void)sandbox_dir_list(task->host->sandboxes, task->page, &task->op->error);
}

void host_list(struct wb_provider *provider, struct wb_provider_op *op, struct wb_listing *page) {
    struct host *host = host_of(provider);
    submit(host, &host->working, (struct task){ .op = op, .page = page, .work = work_list });
}
