#include "chaos/victims.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "e2e/harness.h"

typedef bool proof(pid_t pid, const char *mark);

static bool is_agent_under(pid_t pid, const char *cgroup) {
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO_BUFFER struct buffer text = { 0 };
    (void)file_read(AT_FDCWD, path, MIB, &text); /* it may have gone */
    const char *unified = strstr(buffer_text(&text), "0::");
    return unified && strstr(unified, cgroup) && strstr(unified, "/agent\n");
}

static bool works_in(pid_t pid, const char *folder) {
    AUTO_FREE char *path = xasprintf("/proc/%d/cwd", pid);
    struct stat its;
    struct stat ours;
    return stat(path, &its) == 0 && stat(folder, &ours) == 0 && its.st_dev == ours.st_dev &&
           its.st_ino == ours.st_ino;
}

static bool kill_if(pid_t pid, proof *is_ours, const char *mark) {
    AUTO_FD int fd = pidfd_open(pid, 0);
    return fd >= 0 && is_ours(pid, mark) && pidfd_send_signal(fd, SIGKILL, NULL, 0) == 0;
}

/* Goes round the processes from a random one, and kills up to `most`. */
static bool kill_among_all(proof *is_ours, const char *mark, size_t start, size_t most) {
    glob_t folders = { 0 };
    (void)glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &folders);
    size_t killed = 0;
    for (size_t i = 0; i < folders.gl_pathc && killed < most; i++) {
        const char *folder = folders.gl_pathv[(start + i) % folders.gl_pathc];
        killed += kill_if((pid_t)strtol(folder + strlen("/proc/"), NULL, 10), is_ours, mark);
    }
    globfree(&folders);
    return killed > 0;
}

static const char *our_cgroup(void) {
    return format("/warmbox-%s-native/", state_line("deployment"));
}

static const char *redis_folder(void) {
    return format("%s/redis", warmbox->state_dir);
}

bool kill_agent_of(const json_t *session) {
    return json_is_object(json_object_get(session, "sandbox")) &&
           kill_if((pid_t)number_at(session, "sandbox.pid"), is_agent_under,
                   format("%s%s/", our_cgroup(), text_at(session, "sandbox.id")));
}

bool kill_any_agent(struct dice *dice) {
    return kill_among_all(is_agent_under, our_cgroup(), dice_below(dice, 1 << 16), 1);
}

bool kill_redis(void) {
    struct buffer *pid = kept_buffer();
    return file_read(AT_FDCWD, format("%s/redis.pid", redis_folder()), KIB, pid) == 0 &&
           kill_if((pid_t)strtol(buffer_text(pid), NULL, 10), works_in, redis_folder());
}

/* The daemon is our child, so its pid is ours until we have waited for it. */
static void stop_daemon(void) {
    cr_assert_eq(daemon_stop(warmbox, SIGKILL), 128 + SIGKILL, "the daemon had ended by itself");
}

bool kill_daemon(void) {
    stop_daemon();
    daemon_start(warmbox);
    return true;
}

bool kill_everything(void) {
    stop_daemon();
    (void)kill_among_all(works_in, redis_folder(), 0, SIZE_MAX);
    (void)kill_among_all(is_agent_under, our_cgroup(), 0, SIZE_MAX);
    daemon_start(warmbox);
    return true;
}
