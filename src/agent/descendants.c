#include "agent/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/memory.h"

#define PID_LIMIT (4L * 1024 * 1024) /* the kernel's */
#define MAX_SCANS 100

static bool read_process(DIR *folder, long pid, struct process *process) {
    char path[32];
    (void)snprintf(path, sizeof path, "%ld/stat", pid);
    AUTO_BUFFER struct buffer stat = { 0 };
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *rest =
        file_read(dirfd(folder), path, 4096, &stat) < 0 ? NULL : strrchr(stat.data, ')');
    unsigned long ticks[4];
    if (!rest ||
        sscanf(rest, ") %c %d %*d %*d %*d %*d %*u %*u %*u %*u %*u %lu %lu %lu %lu", &process->state,
               &process->parent, &ticks[0], &ticks[1], &ticks[2], &ticks[3]) != 6)
        return false;
    process->pid = (pid_t)pid;
    process->cpu_ticks = ticks[0] + ticks[1] + ticks[2] + ticks[3];
    return process->parent >= 0 && process->parent < PID_LIMIT;
}

/* A bit for each pid, clear between scans. Only the pages that are used take memory. */
static unsigned char members[PID_LIMIT / NBBY];

static void add_member(long pid) {
    members[pid / NBBY] |= (unsigned char)(1U << pid % NBBY);
}

static void forget_members(pid_t root, const struct descendants *found) {
    members[root / NBBY] = 0;
    for (size_t i = 0; i < found->count; i++)
        members[found->all[i].pid / NBBY] = 0;
}

/* Signals and adds each process whose parent is a member. Returns whether there was any. */
static bool add_children(DIR *proc, int signal, struct descendants *found) {
    size_t before = found->count;
    rewinddir(proc);
    for (struct dirent *entry; (entry = readdir(proc));) {
        long pid = strtol(entry->d_name, NULL, 10);
        struct process process;
        if (pid <= 0 || pid >= PID_LIMIT || isset(members, pid) ||
            !read_process(proc, pid, &process) || isclr(members, process.parent))
            continue;
        (void)kill(process.pid, signal);
        add_member(pid);
        found->all = xrealloc(found->all, (found->count + 1) * sizeof process);
        found->all[found->count++] = process;
    }
    return found->count > before;
}

static struct descendants gather(pid_t root, int signal) {
    struct descendants found = { 0 };
    DIR *proc = opendir("/proc");
    if (!proc)
        return found;
    add_member(root);
    for (int scans = 0; scans < MAX_SCANS && add_children(proc, signal, &found);)
        scans++;
    forget_members(root, &found);
    (void)closedir(proc);
    return found;
}

void descendants_done(struct descendants *found) {
    free(found->all);
    *found = (struct descendants){ 0 };
}

struct descendants descendants_list(pid_t root) {
    return gather(root, 0);
}

struct descendants descendants_stop(pid_t root) {
    return gather(root, SIGSTOP);
}

void descendants_kill(pid_t root) {
    AUTO_DESCENDANTS struct descendants found = descendants_stop(root);
    for (size_t i = 0; i < found.count; i++)
        (void)kill(found.all[i].pid, SIGKILL);
}

bool process_has_thread_in(pid_t pid, const char *states) {
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool found = false;
    struct process thread;
    for (const struct dirent *entry; !found && (entry = readdir(threads));)
        found = read_process(threads, strtol(entry->d_name, NULL, 10), &thread) &&
                strchr(states, thread.state);
    (void)closedir(threads);
    return found;
}

static bool has_stop_pending(pid_t pid) {
    static const char label[] = "\nShdPnd:";
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_BUFFER struct buffer status = { 0 };
    (void)file_read(AT_FDCWD, path, 8192, &status);
    const char *line = strstr(buffer_text(&status), label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (SIGSTOP - 1) & 1;
}

/* In this order, since one that is slow to stop goes from the second test to the third. */
bool process_is_loose(pid_t pid) {
    return process_has_thread_in(pid, "RS") && !has_stop_pending(pid) &&
           !process_has_thread_in(pid, "Tt");
}
