/* cgroup.h: one sandbox's cgroups.
 *
 *     ROOT/ID          v2: the root of its cgroup namespace, and what destroy kills
 *     ROOT/ID/agent    v2: the agent, outside the limits and never frozen
 *     ROOT/ID/work     v2: the v2 limits; the agent makes a child of it for each command
 *     ROOT/ID          in each v1 tree: that tree's limit; each command joins it
 *
 * No process is ever moved between v2 cgroups, and no controller is enabled above one that is
 * populated. Either waits for an RCU grace period under the lock that every other sandbox needs to
 * start a command. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include <warmbox/limits.h>

#include "providers/host/launcher.h"
#include "providers/native/cgroup_root.h"

struct cgroup {
    struct cgroup_root root;
    const char *id;
};

/* Makes ROOT/ID in the v2 tree, still fit to hold a process, and returns it open. */
int cgroup_begin(const struct cgroup *cgroup, struct wb_error *err);
/* Makes the rest, once that one is empty again, and lets the agent's `uid` manage the workload. */
int cgroup_complete(const struct cgroup *cgroup, uid_t uid, struct wb_error *err);
/* Opens "agent" or "work". */
int cgroup_open(const struct cgroup *cgroup, const char *child, struct wb_error *err);
/* Passes the files that join v1 cgroups and that tell of caps and their hits. */
int cgroup_equip_agent(const struct cgroup *cgroup, struct launcher *launcher,
                       struct wb_error *err);

/* Sets or lowers one of cpu, memory and pids. WB_INVALID if the workload uses more. */
int cgroup_set_limit(const struct cgroup *cgroup, enum wb_cap cap, uint64_t limit,
                     struct wb_error *err);

/* These succeed for whatever is not there. */
int cgroup_kill(const struct cgroup *cgroup, struct wb_error *err);
int cgroup_remove(const struct cgroup *cgroup, uint64_t deadline_ms, struct wb_error *err);
