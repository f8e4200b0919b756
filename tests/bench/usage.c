#include "usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"
#include "support/wait.h"

/* Empty if the thread has just ended. */
static struct buffer thread_file(DIR *threads, const char *thread, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", thread, name);
    struct buffer text = { 0 };
    (void)file_read(dirfd(threads), path, MIB, &text);
    return text;
}

static void add_thread(struct usage *usage, DIR *threads, const char *thread) {
    AUTO_BUFFER struct buffer schedstat = thread_file(threads, thread, "schedstat");
    uint64_t run_ns = strtoull(buffer_text(&schedstat), NULL, 10);
    usage->own_ns += run_ns;
    usage->all_ns += run_ns;

    AUTO_BUFFER struct buffer children = thread_file(threads, thread, "children");
    char *rest = children.data;
    for (long pid; rest && (pid = strtol(rest, &rest, 10)) > 0;) {
        struct usage child = usage_read((pid_t)pid);
        usage->all_ns += child.all_ns;
        usage->processes += child.processes;
    }
}

struct usage usage_read(pid_t pid) {
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return (struct usage){ 0 };
    struct usage usage = { .processes = 1 };
    for (struct dirent *thread; (thread = readdir(threads));)
        if (thread->d_name[0] != '.')
            add_thread(&usage, threads, thread->d_name);
    closedir(threads);
    return usage;
}

double usage_peak_mib(pid_t pid) {
    static const char label[] = "VmHWM:";
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_BUFFER struct buffer status = { 0 };
    (void)file_read(AT_FDCWD, path, MIB, &status);
    const char *line = strstr(buffer_text(&status), label);
    if (!line)
        support_fail("%s does not show the peak of memory", path);
    return strtod(line + strlen(label), NULL) * KIB / MIB;
}
