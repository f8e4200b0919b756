#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "support/process.h"
#include "support/wait.h"

#define CGROUPS "/sys/fs/cgroup"

static void must(int result, const char *action) {
    if (result < 0)
        support_fail("%s: %s", action, strerror(errno));
}

static void make_root(const char *folder) {
    AUTO_FREE char *path = xasprintf("%s/root", folder);
    AUTO_FD int root_fd = folder_open(AT_FDCWD, path, 0755);
    must(root_fd, "make a root");
    for (const char *const *name = ARGV("usr", "proc", "dev", "tmp"); *name; name++)
        must(mkdirat(root_fd, *name, 0755), "make a mount point");
    for (const char *const *target = ARGV("usr/bin", "usr/lib", "usr/lib64"); *target; target++)
        must(symlinkat(*target, root_fd, *target + strlen("usr/")), "link into /usr");
}

/* `line` is from /proc/self/cgroup. crun joins every hierarchy that it sees, and refuses a v2 tree
 * among them, so those that it can do without are covered. */
static void narrow_v1_hierarchy(char *line) {
    strsep(&line, ":");
    const char *name = strsep(&line, ":");
    const char *equals = strchr(name, '=');
    AUTO_FREE char *top = xasprintf(CGROUPS "/%s", equals ? equals + 1 : *name ? name : "unified");
    AUTO_FREE char *own = xasprintf("%s%s", top, line);
    if (text_starts(name, "cpu") || text_equal(name, "memory") || text_equal(name, "pids"))
        must(mount(own, top, NULL, MS_BIND, NULL), own);
    else if (access(top, F_OK) == 0)
        must(mount("tmpfs", top, "tmpfs", 0, NULL), top);
}

/* crun takes one path for all hierarchies, and on v2 enables every controller from the top down.
 * So the cgroups that we may use are mounted as the top. */
static void narrow_cgroups(void) {
    AUTO_BUFFER struct buffer lines = { 0 };
    must(file_read(AT_FDCWD, "/proc/self/cgroup", MIB, &lines), "read /proc/self/cgroup");
    must(unshare(CLONE_NEWNS), "make a mount namespace");
    must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "keep our mounts to ourselves");
    const char *delegated = getenv("WARMBOX_TEST_CGROUP");
    if (delegated) {
        must(mount(delegated, CGROUPS, NULL, MS_BIND, NULL), delegated);
        return;
    }
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && *line;)
        narrow_v1_hierarchy(line);
    must(unshare(CLONE_NEWCGROUP), "make a cgroup namespace");
}

/* In memory, as under crun's default of /run. */
static char crun_state[] = "/dev/shm/warmbox-bench-XXXXXX";

static void remove_crun_state(void) {
    (void)rmdir(crun_state);
}

void runtime_prepare(const char *folder) {
    must(mkdtemp(crun_state) ? 0 : -1, "make a folder in /dev/shm");
    (void)atexit(remove_crun_state);
    make_root(folder);
    if (geteuid() == 0)
        narrow_cgroups();
}

static char *crun_cgroup(void) {
    const char *delegated = getenv("WARMBOX_TEST_CGROUP");
    const char *parent = geteuid() != 0 && delegated ? delegated + strlen(CGROUPS) : "";
    return xasprintf("%s/warmbox-bench-%d", parent, getpid());
}

static const char bundle_format[] =
    "{\"ociVersion\": \"1.0.0\", \"hostname\": \"sandbox\","
    " \"root\": {\"path\": \"root\", \"readonly\": true},"
    " \"process\": {\"args\": [\"echo\", \"%s\"], \"cwd\": \"/tmp\", \"env\": [\"PATH=/usr/bin\"],"
    "   \"user\": {\"uid\": 0, \"gid\": 0}, \"capabilities\": {}, \"noNewPrivileges\": true},"
    " \"mounts\": ["
    "   {\"destination\": \"/usr\", \"source\": \"/usr\", \"options\": [\"rbind\", \"ro\"]},"
    "   {\"destination\": \"/proc\", \"source\": \"proc\", \"type\": \"proc\"},"
    "   {\"destination\": \"/dev\", \"source\": \"tmpfs\", \"type\": \"tmpfs\"},"
    "   {\"destination\": \"/tmp\", \"source\": \"tmpfs\", \"type\": \"tmpfs\"}],"
    " \"linux\": {\"cgroupsPath\": \"%s\","
    "   \"namespaces\": [{\"type\": \"user\"}, {\"type\": \"mount\"}, {\"type\": \"pid\"},"
    "     {\"type\": \"network\"}, {\"type\": \"ipc\"}, {\"type\": \"uts\"}, {\"type\": "
    "\"cgroup\"}],"
    "   \"uidMappings\": [{\"containerID\": 0, \"hostID\": %u, \"size\": 1}],"
    "   \"gidMappings\": [{\"containerID\": 0, \"hostID\": %u, \"size\": 1}],"
    "   \"resources\": {\"cpu\": {\"quota\": 100000, \"period\": 100000},"
    "     \"memory\": {\"limit\": 1073741824}, \"pids\": {\"limit\": 512}}}}";

/* With posix_spawn, so that the rival is not charged for a fork of this program. */
static pid_t spawn(const char *const *argv, int out_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    pid_t child = 0;
    int failure = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        support_fail("start %s: %s", argv[0], strerror(failure));
    return child;
}

static struct runtime_times time_echo(const char *const *argv, const char *word) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    char output[64] = "";
    struct runtime_times times;

    uint64_t start_us = clock_steady_us();
    pid_t child = spawn(argv, ends[1]);
    fd_release(&ends[1]);
    must((int)read(ends[0], output, sizeof output - 1), "read the output");
    times.output_us = clock_steady_us() - start_us;
    int status = process_wait(child);
    times.exit_us = clock_steady_us() - start_us;

    fd_release(&ends[0]);
    AUTO_FREE char *line = xasprintf("%s\n", word);
    if (status != 0 || !text_equal(output, line))
        support_fail("%s ended with status %d and printed \"%s\"", argv[0], status, output);
    return times;
}

struct runtime_times runtime_time_crun(const char *folder, const char *word) {
    AUTO_FREE char *cgroup = crun_cgroup();
    AUTO_FREE char *bundle = xasprintf(bundle_format, word, cgroup, geteuid(), getegid());
    AUTO_FD int folder_fd = folder_open(AT_FDCWD, folder, 0700);
    must(file_replace(folder_fd, "config.json", bundle, 0600), "write config.json");
    return time_echo(ARGV("crun", "--root", crun_state, "--cgroup-manager", "cgroupfs", "run",
                          "--bundle", folder, "bench"),
                     word);
}

struct runtime_times runtime_time_bwrap(const char *folder, const char *word) {
    AUTO_FREE char *root = xasprintf("%s/root", folder);
    return time_echo(ARGV("bwrap", "--unshare-all", "--ro-bind", root, "/", "--ro-bind", "/usr",
                          "/usr", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
                          "/usr/bin/echo", word),
                     word);
}
