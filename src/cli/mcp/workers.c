#include "cli/mcp/workers.h"

#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"

static void *work(void *data) {
    struct mcp_worker *worker = data;
    struct mcp_call *call = &worker->call;
    mcp_tool_run(worker->tool, call);
    if (call->failed && mcp_is_canceled(call)) { /* only a server that stops sends this */
        buffer_done(&call->text);
        mcp_note(call, "error: the MCP server is stopping, and has cancelled the call");
    }
    worker->is_finished = true;
    eventfd_write(worker->finished_fd, 1);
    return NULL;
}

static void worker_free(struct mcp_worker *worker) {
    json_decref(worker->id);
    json_decref(worker->progress_token);
    json_decref(worker->call.arguments);
    fd_release(&worker->call.cancel_fd);
    free(worker);
}

static int launch(struct mcp_worker *worker, struct wb_error *err) {
    worker->call.cancel_fd = eventfd(0, EFD_CLOEXEC);
    if (worker->call.cancel_fd < 0)
        return wb_fail_errno(err, "cannot make an eventfd");
    int cause = pthread_create(&worker->thread, NULL, work, worker);
    return cause ? wb_fail(err, WB_SYSTEM, "cannot start a thread: %s", strerror(cause)) : 0;
}

struct mcp_worker *mcp_workers_start(struct mcp_workers *workers, json_t *id,
                                     const struct mcp_tool *tool, json_t *arguments,
                                     struct wb_error *err) {
    if (workers->count == MCP_MAX_CALLS) {
        wb_fail(err, WB_THROTTLED, "%d calls are in flight already; try again once one has ended",
                MCP_MAX_CALLS);
        return NULL;
    }
    struct mcp_worker *worker = NEW(struct mcp_worker);
    *worker = (struct mcp_worker){ .id = json_incref(id),
                                   .began_ms = clock_steady_ms(),
                                   .progress_at_ms = NEVER,
                                   .tool = tool,
                                   .call = { .arguments =
                                                 arguments ? json_incref(arguments) : json_object(),
                                             .session = workers->session,
                                             .stop_fd = workers->session->stop_fd },
                                   .finished_fd = workers->finished_fd };
    if (launch(worker, err) == 0)
        return workers->all[workers->count++] = worker;
    worker_free(worker);
    return NULL;
}

struct mcp_worker *mcp_workers_find(const struct mcp_workers *workers, const json_t *id) {
    for (size_t i = 0; i < workers->count; i++)
        if (!workers->all[i]->is_unwanted && json_equal(workers->all[i]->id, id))
            return workers->all[i];
    return NULL;
}

void mcp_worker_cancel(const struct mcp_worker *worker) {
    eventfd_write(worker->call.cancel_fd, 1);
}

void mcp_workers_collect(struct mcp_workers *workers,
                         void (*reply)(void *data, json_t *id, json_t *result), void *data) {
    eventfd_read(workers->finished_fd, &(eventfd_t){ 0 });
    size_t kept = 0;
    for (size_t i = 0; i < workers->count; i++) {
        struct mcp_worker *worker = workers->all[i];
        if (!worker->is_finished) {
            workers->all[kept++] = worker;
            continue;
        }
        pthread_join(worker->thread, NULL);
        json_auto_t *result = mcp_call_finish(&worker->call);
        if (!worker->is_unwanted)
            reply(data, worker->id, json_incref(result));
        worker_free(worker);
    }
    workers->count = kept;
}
