/* workers.h: the tool calls in flight, each on a thread. Only the server's own thread uses this. */
#pragma once

#include "cli/mcp/tools.h"

#define MCP_MAX_CALLS 64

struct mcp_worker {
    json_t *id;
    json_t *progress_token; /* may be NULL */
    uint64_t began_ms, progress_at_ms;
    bool is_unwanted; /* its client has cancelled it, and expects no reply */

    const struct mcp_tool *tool; /* private from here */
    struct mcp_call call;
    int finished_fd;
    atomic_bool is_finished;
    pthread_t thread;
};

struct mcp_workers {
    struct mcp_session *session;
    int finished_fd; /* an eventfd, raised whenever one has finished */
    struct mcp_worker *all[MCP_MAX_CALLS];
    size_t count;
};

struct mcp_worker *mcp_workers_start(struct mcp_workers *workers, json_t *id,
                                     const struct mcp_tool *tool, json_t *arguments,
                                     struct wb_error *err);
struct mcp_worker *mcp_workers_find(const struct mcp_workers *workers, const json_t *id);
/* Only a request: it still has to be collected. */
void mcp_worker_cancel(const struct mcp_worker *worker);
/* Frees those that have finished. `reply` takes each result that is still wanted. */
void mcp_workers_collect(struct mcp_workers *workers,
                         void (*reply)(void *data, json_t *id, json_t *result), void *data);
