#include <fcntl.h>

#include "harness.h"

const char *on_host(const char *script) {
    return expect_exit(script, kept_outcome(process_run(ARGV("sh", "-c", script), NULL)), 0);
}

const char *host_file(const char *name, const char *text) {
    AUTO_FD int folder_fd = folder_open(AT_FDCWD, warmbox->folder, 0700);
    cr_assert_eq(file_replace(folder_fd, name, text, 0600), 0);
    return format("%s/%s", warmbox->folder, name);
}

const char *first_line(const char *text) {
    return format("%.*s", (int)strcspn(text, "\n"), text);
}

const char *state_line(const char *name) {
    struct buffer *text = kept_buffer();
    const char *path = format("%s/%s", warmbox->state_dir, name);
    cr_assert_eq(file_read(AT_FDCWD, path, 4 * KIB, text), 0, "cannot read %s", path);
    return first_line(buffer_text(text));
}

const char *embedded_redis(const char *const *arguments) {
    const char *socket = format("%s/redis/redis.sock", warmbox->state_dir);
    return EXPECT_EXIT(kept_outcome(redis_ask(socket, arguments)), 0);
}

pid_t embedded_redis_pid(void) {
    return (pid_t)strtol(state_line("redis/redis.pid"), NULL, 10);
}

void signal_process(pid_t pid, int signal) {
    cr_assert_gt(pid, 1);
    cr_assert_eq(kill(pid, signal), 0);
}

/* Other tests' processes and cgroups come and go meanwhile, so errors are ignored here. */
const char *processes_of(const char *mark) {
    cr_assert_geq(strlen(mark), 8, "\"%s\" could match what is not ours", mark);
    return on_host(format("for file in $(grep -ls '%s' /proc/[0-9]*/cgroup); do"
                          "    grep -Ls '^State:.Z' \"${file%%/*}/status\"; "
                          "done; true",
                          mark));
}

const char *traces_of(const char *mark) {
    const char *names = on_host(format("find /sys/fs/cgroup -type d -name '*%s*'; "
                                       "find '%s/providers' -maxdepth 3 -name '*%s*'; true",
                                       mark, warmbox->state_dir, mark));
    return format("%s%s", processes_of(mark), names);
}

const char *volumes(void) {
    return on_host(format("grep -sF '%s' /proc/self/mountinfo /proc/%d/mountinfo "
                          "/sys/block/loop*/loop/backing_file; true",
                          warmbox->state_dir, warmbox->pid));
}

const char *sandboxes(void) {
    return on_host(format("ls '%s/providers/native/sandboxes'", warmbox->state_dir));
}

size_t count_lines(const char *text) {
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

size_t daemon_descriptors(void) {
    return count_lines(on_host(format("ls /proc/%d/fd", warmbox->pid)));
}

uint64_t daemon_peak_bytes(void) {
    const char *line = on_host(format("grep VmHWM: /proc/%d/status", warmbox->pid));
    return strtoull(line + strlen("VmHWM:"), NULL, 10) * KIB;
}

void limit_quarantine(void) {
    const char *options = getenv("ASAN_OPTIONS");
    setenv("ASAN_OPTIONS", format("%s:quarantine_size_mb=4", options ? options : ""), true);
}
