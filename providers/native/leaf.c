#include "providers/native/leaf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define LEAF "/warmbox-daemon"

char *leaf_home_of(const char *own) {
    const char *last = strrchr(own, '/');
    return xstrndup(own, last && text_equal(last, LEAF) ? (size_t)(last - own) : strlen(own));
}

/* 0 if it has none, or has ended. */
static long parent_of(long pid) {
    static const char field[] = "\nPPid:";
    AUTO_FREE char *path = xasprintf("/proc/%ld/status", pid);
    AUTO_BUFFER struct buffer status = { 0 };
    (void)file_read(AT_FDCWD, path, MIB, &status);
    const char *found = strstr(buffer_text(&status), field);
    return found ? strtol(found + strlen(field), NULL, 10) : 0;
}

static bool is_ours(const char *pid_text) {
    long pid = strtol(pid_text, NULL, 10);
    while (pid && pid != getpid())
        pid = parent_of(pid);
    return pid != 0;
}

/* Lists the processes that are in the way. In the topmost cgroup, which has no type, none is. */
static int read_occupants(const char *cgroup, struct buffer *pids) {
    AUTO_FD int dir = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir >= 0 && faccessat(dir, "cgroup.type", F_OK, 0) < 0)
        return 0;
    return file_read(dir, "cgroup.procs", 64 * MIB, pids);
}

bool leaf_can_vacate(const char *cgroup) {
    AUTO_BUFFER struct buffer pids = { 0 };
    if (read_occupants(cgroup, &pids) < 0)
        return false;
    char *rest = pids.data;
    for (const char *pid; (pid = strsep(&rest, "\n")) && *pid;)
        if (!is_ours(pid))
            return false;
    return true;
}

int leaf_vacate(const char *cgroup, struct wb_error *err) {
    AUTO_FREE char *leaf = xasprintf("%s" LEAF, cgroup);
    AUTO_FREE char *procs = xasprintf("%s/cgroup.procs", leaf);
    AUTO_BUFFER struct buffer pids = { 0 };
    if (read_occupants(cgroup, &pids) < 0)
        return wb_fail_errno(err, "list the processes of %s", cgroup);
    if (pids.size && mkdir(leaf, 0755) < 0 && errno != EEXIST)
        return wb_fail_errno(err, "make the cgroup %s", leaf);
    char *rest = pids.data;
    for (const char *pid; (pid = strsep(&rest, "\n")) && *pid;)
        if (is_ours(pid) && file_write(AT_FDCWD, procs, pid) < 0 && errno != ESRCH)
            return wb_fail_errno(err, "move warmbox into %s", leaf);
    return 0;
}
