#include "agent/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/memory.h"

#define PID_LIMIT (4L * 1024 * 1024) /* the kernel's */
#define MAX_SCANS 100

static long parent_of(DIR *proc, long pid) {
    char path[32];
    (void)snprintf(path, sizeof path, "%ld/stat", pid);
    AUTO_BUFFER struct buffer stat = { 0 };
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end =
        file_read(dirfd(proc), path, 4096, &stat) < 0 ? NULL : strrchr(stat.data, ')');
    return name_end && strlen(name_end) > 4 ? strtol(name_end + 4, NULL, 10) : 0;
}

/* Stops and adds each process whose parent is a member. Returns whether there was any. */
static bool stop_children(DIR *proc, unsigned char *members, struct buffer *found) {
    size_t before = found->size;
    rewinddir(proc);
    for (struct dirent *entry; (entry = readdir(proc));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || pid >= PID_LIMIT || isset(members, pid))
            continue;
        long parent = parent_of(proc, pid);
        if (parent <= 0 || parent >= PID_LIMIT || isclr(members, parent))
            continue;
        (void)kill((pid_t)pid, SIGSTOP);
        members[pid / NBBY] |= (unsigned char)(1U << pid % NBBY);
        buffer_append(found, &pid, sizeof pid);
    }
    return found->size > before;
}

void descendants_signal(pid_t root, int signal) {
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    AUTO_FREE unsigned char *members = xcalloc(PID_LIMIT / NBBY, 1);
    AUTO_BUFFER struct buffer found = { 0 };
    members[root / NBBY] = (unsigned char)(1U << root % NBBY);
    for (int scans = 0; scans < MAX_SCANS && stop_children(proc, members, &found);)
        scans++;
    (void)closedir(proc);

    for (long pid; found.size > 0; buffer_consume(&found, sizeof pid)) {
        memcpy(&pid, found.data, sizeof pid);
        (void)kill((pid_t)pid, signal);
    }
}
