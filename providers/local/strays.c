#include "providers/local/strays.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "providers/host/patience.h"

#define MAX_ENVIRONMENT (8 * MIB)

char *strays_brand(const char *sandbox_id) {
    return xasprintf("WARMBOX_SANDBOX=%s", sandbox_id);
}

static bool is_branded(int proc, pid_t pid, const char *brand) {
    AUTO_FREE char *path = xasprintf("%d/environ", pid);
    AUTO_BUFFER struct buffer env = { 0 };
    (void)file_read(proc, path, MAX_ENVIRONMENT, &env);
    for (size_t at = 0; at < env.size; at += strlen(env.data + at) + 1)
        if (text_equal(env.data + at, brand))
            return true;
    return false;
}

/* The pidfd is opened before the look, so the signal cannot reach a later owner of the pid. */
static bool kill_if_branded(int proc, pid_t pid, const char *brand) {
    AUTO_FD int process = pidfd_open(pid, 0);
    return process >= 0 && is_branded(proc, pid, brand) &&
           pidfd_send_signal(process, SIGKILL, NULL, 0) == 0;
}

/* Returns how many it has found, or -1. */
static long sweep(const char *brand) {
    DIR *proc = opendir("/proc");
    if (!proc)
        return -1;
    long count = 0;
    for (const struct dirent *entry; (entry = readdir(proc));)
        count += kill_if_branded(dirfd(proc), (pid_t)strtol(entry->d_name, NULL, 10), brand);
    (void)closedir(proc);
    return count;
}

int strays_kill(const char *sandbox_id, uint64_t deadline_ms, struct wb_error *err) {
    AUTO_FREE char *brand = strays_brand(sandbox_id);
    long count;
    while ((count = sweep(brand)) > 0)
        if (!patience_pause(deadline_ms))
            return wb_fail(err, WB_SYSTEM,
                           "the sandbox's processes were killed, but have not ended");
    return count < 0 ? wb_fail_errno(err, "look for the sandbox's processes") : 0;
}
