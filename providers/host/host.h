/* host.h: what the providers that run agents on this very host have in common.
 *
 * Each embeds a `struct host`, and puts these operations in its vtable. Builders in the spawner
 * create and narrow; worker threads destroy and list. */
#pragma once

#include <uv.h>

#include <warmbox/provider.h>

#include "providers/host/spawner.h"

struct task;

/* Lets a few tasks run at once. The queue is as long as the engine has sandboxes, at most. */
struct lane {
    unsigned room;
    struct task *waiting;
};

/* A sandbox that is being destroyed. */
struct demolition {
    const struct host *host;
    const char *id;
    int dir;   /* its folder, locked; removed afterwards */
    int agent; /* a pidfd, or -1 if the agent is not running */
    uint64_t deadline_ms;
};

struct host {
    struct wb_provider provider;
    /* Ends a sandbox's processes and removes all that is not in its folder. On a worker thread. */
    int (*demolish)(const struct demolition *demolition, struct wb_error *err);
    bool on_disk; /* passed on in each errand */
    int folder, sandboxes;
    /* Private. */
    uv_loop_t *loop;
    struct spawner spawner;
    struct lane creating, narrowing, working;
};

/* `type` must outlive the host. Call host_done even if this fails. */
int host_init(struct host *host, const struct wb_provider_context *context, const char *type,
              const char *name, struct wb_error *err);
void host_done(struct host *host);

void host_create(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox, const struct wb_sandbox_spec *spec);
void host_attach(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox);
void host_narrow(struct wb_provider *provider, struct wb_provider_op *op,
                 struct wb_sandbox *sandbox, const struct wb_limits *limits);
void host_destroy(struct wb_provider *provider, struct wb_provider_op *op,
                  struct wb_sandbox *sandbox);
void host_list(struct wb_provider *provider, struct wb_provider_op *op, struct wb_listing *page);
/* Destroys all of a sandbox but its folder, and returns that, locked. It blocks. */
int host_stop(const struct host *host, const char *id, struct wb_error *err);
/* Completes an operation with the outcome that it already holds. */
void host_complete(struct wb_provider *provider, struct wb_provider_op *op);
