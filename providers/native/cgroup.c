#include "providers/native/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"
#include "providers/host/patience.h"
#include "wire/launch.h"

#define CPU_PERIOD_US 100000 /* the kernel's default, in both versions */
#define EMPTYING_MS (5 * SECOND_MS)

struct path {
    char text[CGROUP_PATH_SIZE + 128];
};

static bool is_v1(const struct cgroup *cgroup, enum tree tree) {
    return cgroup_root_is_v1(&cgroup->root, tree);
}

static struct path path_in(const struct cgroup *cgroup, enum tree tree, const char *rest) {
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s%s", cgroup->root.of[tree], cgroup->id, rest);
    return path;
}

/* A file of the cgroup that holds a controller's limit. */
static struct path control(const struct cgroup *cgroup, enum tree tree, const char *file) {
    AUTO_FREE char *rest = xasprintf("%s/%s", is_v1(cgroup, tree) ? "" : "/work", file);
    return path_in(cgroup, tree, rest);
}

static struct path memory_limit(const struct cgroup *cgroup) {
    return control(cgroup, TREE_MEMORY,
                   is_v1(cgroup, TREE_MEMORY) ? "memory.limit_in_bytes" : "memory.max");
}

static int open_path(struct path path, int flags, struct wb_error *err) {
    int fd = open(path.text, flags | O_CLOEXEC);
    return fd < 0 ? wb_fail_errno(err, "open %s", path.text) : fd;
}

static int put(struct path path, uint64_t value, struct wb_error *err) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    if (file_write(AT_FDCWD, path.text, text) < 0)
        return wb_fail_errno(err, "write %s to %s", text, path.text);
    return 0;
}

static int get(struct path path, uint64_t *value, struct wb_error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    int status = file_read(AT_FDCWD, path.text, KIB, &text);
    *value = strtoull(buffer_text(&text), NULL, 10);
    return status < 0 ? wb_fail_errno(err, "read %s", path.text) : 0;
}

/* One that exists is fine: v1 controllers may share a tree. */
static int make(struct path path, struct wb_error *err) {
    if (mkdir(path.text, 0755) < 0 && errno != EEXIST)
        return wb_fail_errno(err, "make the cgroup %s", path.text);
    return 0;
}

int cgroup_begin(const struct cgroup *cgroup, struct wb_error *err) {
    struct path path = path_in(cgroup, TREE_UNIFIED, "");
    return make(path, err) < 0 ? -1 : open_path(path, O_RDONLY | O_DIRECTORY, err);
}

/* A process that has been reaped can still count as a member for a moment. */
static int enable_controllers(const struct cgroup *cgroup, struct wb_error *err) {
    struct path path = path_in(cgroup, TREE_UNIFIED, "");
    uint64_t deadline_ms = clock_steady_ms() + EMPTYING_MS;
    while (cgroup_root_enable(&cgroup->root, path.text, err) < 0)
        if (errno != EBUSY || !patience_pause(deadline_ms))
            return -1;
    return 0;
}

static int delegate(const struct cgroup *cgroup, uid_t uid, struct wb_error *err) {
    static const char *const parts[] = { "/cgroup.procs", "/work", "/work/cgroup.procs",
                                         "/work/cgroup.freeze", "/work/cgroup.kill" };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct path path = path_in(cgroup, TREE_UNIFIED, parts[i]);
        if (chown(path.text, uid, (gid_t)-1) < 0)
            return wb_fail_errno(err, "hand over %s", path.text);
    }
    return 0;
}

static int forbid_swap(const struct cgroup *cgroup, struct wb_error *err) {
    const char *file = is_v1(cgroup, TREE_MEMORY) ? "memory.swappiness" : "memory.swap.max";
    /* A kernel without swap has no such file. */
    return put(control(cgroup, TREE_MEMORY, file), 0, err) < 0 && errno != ENOENT ? -1 : 0;
}

int cgroup_complete(const struct cgroup *cgroup, uid_t uid, struct wb_error *err) {
    if (enable_controllers(cgroup, err) < 0 ||
        make(path_in(cgroup, TREE_UNIFIED, "/agent"), err) < 0 ||
        make(path_in(cgroup, TREE_UNIFIED, "/work"), err) < 0)
        return -1;
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++)
        if (is_v1(cgroup, tree) && make(path_in(cgroup, tree, ""), err) < 0)
            return -1;
    return forbid_swap(cgroup, err) < 0 ? -1 : delegate(cgroup, uid, err);
}

int cgroup_open(const struct cgroup *cgroup, const char *child, struct wb_error *err) {
    AUTO_FREE char *rest = xasprintf("/%s", child);
    return open_path(path_in(cgroup, TREE_UNIFIED, rest), O_RDONLY | O_DIRECTORY, err);
}

static int pass(struct launcher *launcher, const char *option, struct path path, int flags,
                struct wb_error *err) {
    int fd = open_path(path, flags, err);
    if (fd >= 0)
        launcher_add_fd(launcher, option, fd);
    return fd;
}

int cgroup_equip_agent(const struct cgroup *cgroup, struct launcher *launcher,
                       struct wb_error *err) {
    static const struct {
        const char *option, *v1, *v2;
    } events[TREE_COUNT] = {
        [TREE_CPU] = { LAUNCH_CPU_STAT, "cpu.stat", "cpu.stat" },
        [TREE_MEMORY] = { LAUNCH_MEMORY_EVENTS, "memory.oom_control", "memory.events" },
        [TREE_PIDS] = { LAUNCH_PIDS_EVENTS, "pids.events", "pids.events" },
    };
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++) {
        bool v1 = is_v1(cgroup, tree);
        struct path counts = control(cgroup, tree, v1 ? events[tree].v1 : events[tree].v2);
        if (pass(launcher, events[tree].option, counts, O_RDONLY, err) < 0)
            return -1;
        if (v1 && pass(launcher, LAUNCH_JOIN, control(cgroup, tree, "tasks"), O_WRONLY, err) < 0)
            return -1;
    }
    struct path statistics = control(cgroup, TREE_MEMORY, "memory.stat");
    if (pass(launcher, LAUNCH_MEMORY_STAT, statistics, O_RDONLY, err) < 0)
        return -1;
    return pass(launcher, LAUNCH_MEMORY_LIMIT, memory_limit(cgroup), O_RDONLY, err) < 0 ? -1 : 0;
}

static int refuse(enum wb_cap cap, struct wb_error *err) {
    return wb_fail(err, WB_INVALID, "the sandbox already uses more than this %s limit allows",
                   wb_caps[cap].name);
}

static int limit_cpu(const struct cgroup *cgroup, uint64_t thousandths, struct wb_error *err) {
    const char *file = is_v1(cgroup, TREE_CPU) ? "cpu.cfs_quota_us" : "cpu.max";
    return put(control(cgroup, TREE_CPU, file), thousandths * CPU_PERIOD_US / 1000, err);
}

static int limit_pids(const struct cgroup *cgroup, uint64_t count, struct wb_error *err) {
    uint64_t used;
    if (get(control(cgroup, TREE_PIDS, "pids.current"), &used, err) < 0)
        return -1;
    return used > count ? refuse(WB_CAP_PIDS, err)
                        : put(control(cgroup, TREE_PIDS, "pids.max"), count, err);
}

static int limit_memory_v1(const struct cgroup *cgroup, uint64_t bytes, struct wb_error *err) {
    if (put(memory_limit(cgroup), bytes, err) == 0)
        return 0;
    return errno == EBUSY ? refuse(WB_CAP_MEMORY, err) : -1;
}

/* Lowering memory.max kills until the rest fits. Lowering memory.high only drops caches. */
static int limit_memory_v2(const struct cgroup *cgroup, uint64_t bytes, struct wb_error *err) {
    struct path current = control(cgroup, TREE_MEMORY, "memory.current");
    struct path high = control(cgroup, TREE_MEMORY, "memory.high");
    uint64_t used;
    if (get(current, &used, err) < 0)
        return -1;
    if (used > bytes && (put(high, bytes, err) < 0 || put(high, INT64_MAX, err) < 0 ||
                         get(current, &used, err) < 0))
        return -1;
    return used > bytes ? refuse(WB_CAP_MEMORY, err) : put(memory_limit(cgroup), bytes, err);
}

int cgroup_set_limit(const struct cgroup *cgroup, enum wb_cap cap, uint64_t limit,
                     struct wb_error *err) {
    if (cap == WB_CAP_CPU)
        return limit_cpu(cgroup, limit, err);
    if (cap == WB_CAP_PIDS)
        return limit_pids(cgroup, limit, err);
    return is_v1(cgroup, TREE_MEMORY) ? limit_memory_v1(cgroup, limit, err)
                                      : limit_memory_v2(cgroup, limit, err);
}

int cgroup_kill(const struct cgroup *cgroup, struct wb_error *err) {
    struct path path = path_in(cgroup, TREE_UNIFIED, "/cgroup.kill");
    return put(path, 1, err) < 0 && errno != ENOENT ? -1 : 0;
}

/* Removes a cgroup and those beneath it, deepest first. */
static int remove_subtree(char *path) {
    if (rmdir(path) == 0 || errno == ENOENT)
        return 0;
    FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return -1;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_DP)
            (void)rmdir(entry->fts_path);
    (void)fts_close(walk);
    return rmdir(path) == 0 || errno == ENOENT ? 0 : -1;
}

int cgroup_remove(const struct cgroup *cgroup, uint64_t deadline_ms, struct wb_error *err) {
    for (enum tree tree = 0; tree < TREE_COUNT; tree++) {
        struct path path = path_in(cgroup, tree, "");
        while (remove_subtree(path.text) < 0)
            if (errno != EBUSY || !patience_pause(deadline_ms))
                return wb_fail_errno(err, "remove the cgroup %s", path.text);
    }
    return 0;
}
