#include "providers/native/narrow.h"

#include "base/clock.h"
#include "base/fd.h"
#include "providers/host/handle.h"
#include "providers/host/sandbox_dir.h"
#include "providers/native/volume.h"

/* The pages of a volume in memory are charged to whoever wrote them. */
static uint64_t in_cgroup(const struct wb_limits *limits, enum wb_cap cap, bool on_disk) {
    return limits->of[cap] + (cap == WB_CAP_MEMORY && !on_disk ? limits->of[WB_CAP_DISK] : 0);
}

int narrow_cgroup(const struct cgroup *cgroup, const struct wb_limits *from,
                  const struct wb_limits *to, bool on_disk, struct wb_error *err) {
    for (enum wb_cap cap = WB_CAP_CPU; cap <= WB_CAP_PIDS; cap++) {
        uint64_t limit = in_cgroup(to, cap, on_disk);
        if (limit != in_cgroup(from, cap, on_disk) && cgroup_set_limit(cgroup, cap, limit, err) < 0)
            return -1;
    }
    return 0;
}

static int shrink_volume(const struct errand *errand, int agent, struct wb_error *err) {
    uint64_t size = errand->limits.of[WB_CAP_DISK];
    return errand->on_disk ? volume_shrink_on_disk(errand->sandbox.pid, size, err)
                           : volume_shrink_in_memory(agent, size, err);
}

/* The volume is measured first and shrunk last, since that cannot be undone. */
static int apply(const struct cgroup *cgroup, const struct errand *errand, int agent,
                 const struct wb_limits *before, struct wb_error *err) {
    const struct wb_limits *after = &errand->limits;
    bool shrinks = after->of[WB_CAP_DISK] != before->of[WB_CAP_DISK];
    if (shrinks && volume_check_fit(errand->sandbox.pid, after->of[WB_CAP_DISK], err) < 0)
        return -1;
    if (narrow_cgroup(cgroup, before, after, errand->on_disk, err) == 0)
        return shrinks ? shrink_volume(errand, agent, err) : 0;
    (void)narrow_cgroup(cgroup, after, before, errand->on_disk, &(struct wb_error){ 0 });
    return -1;
}

int narrow_sandbox(const struct workshop *shop, struct errand *errand, struct wb_error *err) {
    struct wb_sandbox *sandbox = &errand->sandbox;
    const struct wb_limits before = handle_recall(sandbox);
    struct cgroup cgroup = { .id = sandbox->id };
    AUTO_FD int dir = sandbox_dir_lock(shop->sandboxes, sandbox->id, NEVER, err);
    AUTO_FD int agent =
        dir < 0 ? -1 : sandbox_dir_find_agent(shop->sandboxes, sandbox->id, &sandbox->pid, err);
    if (agent < 0 || handle_fill_in(sandbox, &errand->limits, err) < 0 ||
        cgroup_root_read(dir, &cgroup.root, err) < 0 ||
        apply(&cgroup, errand, agent, &before, err) < 0)
        return -1;
    handle_remember(sandbox, &errand->limits);
    return 0;
}
