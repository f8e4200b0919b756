#include "providers/native/requirements.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"
#include "providers/host/launcher.h"
#include "providers/native/blank.h"
#include "providers/native/cgroup_root.h"
#include "providers/native/identity.h"
#include "providers/native/volume.h"

#define OLDEST_KERNEL "5.14" /* the first with cgroup.kill */
#define OR_MEMORY "or set the provider's storage to memory"

/* One check's question and answer. */
struct inquiry {
    const struct provider_config *config;
    struct buffer found; /* if it is met */
    struct wb_error error;
};

bool requirements_choose_disk(const struct provider_config *config) {
    return config->storage == STORAGE_AUTO ? identity_is_privileged()
                                           : config->storage == STORAGE_DISK;
}

static int check_kernel(struct inquiry *inquiry) {
    struct utsname host = { 0 };
    (void)uname(&host);
    if (strverscmp(host.release, OLDEST_KERNEL) < 0)
        return wb_fail(&inquiry->error, WB_UNSUPPORTED,
                       "Linux %s is too old: use " OLDEST_KERNEL " or later", host.release);
    AUTO_FD int agent = launcher_load_agent(&inquiry->error);
    buffer_printf(&inquiry->found, "Linux %s", host.release);
    return agent < 0 ? -1 : 0;
}

static int check_seccomp(struct inquiry *inquiry) {
    unsigned action = SECCOMP_RET_ERRNO;
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) < 0)
        return wb_fail(
            &inquiry->error, WB_UNSUPPORTED,
            "seccomp filters are not available: use a kernel with CONFIG_SECCOMP_FILTER");
    buffer_puts(&inquiry->found, "filters are available");
    return 0;
}

/* Does in a child what a sandbox's set-up is most often refused. Returns 0 or an errno. */
static int try_namespaces(void) {
    pid_t child = identity_fork(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET |
                                    CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
                                -1);
    if (child == 0) /* mounts never propagate out of a less privileged namespace */
        _exit(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) ? errno : 0);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static bool sysctl_is(const char *name, const char *value) {
    AUTO_FREE char *path = xasprintf("/proc/sys/%s", name);
    AUTO_BUFFER struct buffer text = { 0 };
    return file_read(AT_FDCWD, path, KIB, &text) == 0 && text_equal(buffer_text(&text), value);
}

static const char *namespace_cure(int cause) {
    if (cause == ENOSPC)
        return "raise the sysctl user.max_user_namespaces, and the other user.max_*_namespaces";
    if (geteuid() != 0 && sysctl_is("kernel/unprivileged_userns_clone", "0\n"))
        return "set the sysctl kernel.unprivileged_userns_clone to 1, or run warmbox as root";
    if (geteuid() != 0 && sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return "AppArmor restricts them, so give warmbox a profile with the rule `userns,`, or run "
               "it as root";
    return "run warmbox on the host, or in a container that allows user namespaces and hides "
           "nothing of /proc";
}

static int check_namespaces(struct inquiry *inquiry) {
    int cause = try_namespaces();
    if (cause)
        return wb_fail(&inquiry->error, WB_UNSUPPORTED, "user namespaces cannot be used (%s): %s",
                       strerror(cause), namespace_cure(cause));
    buffer_puts(&inquiry->found, identity_is_privileged()
                                     ? "each sandbox has a host uid of its own"
                                     : "all sandboxes share this user's host uid");
    return 0;
}

static int check_cgroups(struct inquiry *inquiry) {
    struct cgroup_root parent;
    if (cgroup_root_survey(&parent, inquiry->config->cgroup_root, &inquiry->error) < 0)
        return -1;
    buffer_printf(&inquiry->found, "beneath %s", parent.of[TREE_UNIFIED]);
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++)
        buffer_printf(&inquiry->found, ", %s on %s", hierarchy_controllers[tree],
                      cgroup_root_is_v1(&parent, tree) ? "v1" : "v2");
    return 0;
}

static int check_disk(struct wb_error *err) {
    if (!identity_is_privileged())
        return wb_fail(err, WB_FORBIDDEN,
                       "volumes on disk need root: run warmbox as root, " OR_MEMORY);
    AUTO_FD int control = open(LOOP_CONTROL, O_RDWR | O_CLOEXEC);
    if (control < 0)
        return wb_fail(err, WB_UNSUPPORTED,
                       "there are no loop devices (" LOOP_CONTROL
                       ": %s): run `modprobe loop`, " OR_MEMORY,
                       strerror(errno));
    AUTO_FD int ext4 = fsopen("ext4", FSOPEN_CLOEXEC);
    if (ext4 < 0)
        return wb_fail(err, WB_UNSUPPORTED,
                       "ext4 cannot be mounted (%s): run `modprobe ext4`, " OR_MEMORY,
                       strerror(errno));
    if (!blank_find_mkfs())
        return wb_fail(err, WB_UNSUPPORTED, "mkfs.ext4 is missing: install e2fsprogs, " OR_MEMORY);
    return 0;
}

static int check_storage(struct inquiry *inquiry) {
    bool on_disk = requirements_choose_disk(inquiry->config);
    buffer_puts(&inquiry->found, on_disk ? "ext4 images on the state folder's disk"
                                         : "in memory, so the memory cap is memory + disk");
    return on_disk ? check_disk(&inquiry->error) : 0;
}

static const struct {
    const char *subject;
    int (*check)(struct inquiry *inquiry);
} requirements[] = {
    { "kernel", check_kernel },   { "seccomp", check_seccomp }, { "namespaces", check_namespaces },
    { "cgroups", check_cgroups }, { "storage", check_storage },
};

int requirements_check(const struct provider_config *config, struct wb_error *err) {
    struct inquiry inquiry = { .config = config };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(requirements); i++)
        status = requirements[i].check(&inquiry);
    buffer_done(&inquiry.found);
    if (status < 0)
        *err = inquiry.error;
    return status;
}

void requirements_report(const struct provider_config *config,
                         void (*report)(const struct finding *finding, void *data), void *data) {
    for (size_t i = 0; i < COUNT_OF(requirements); i++) {
        struct inquiry inquiry = { .config = config };
        bool met = requirements[i].check(&inquiry) == 0;
        const struct finding finding = {
            .level = met ? FINDING_OK : FINDING_FAILURE,
            .subject = requirements[i].subject,
            .detail = met ? buffer_text(&inquiry.found) : inquiry.error.message,
        };
        report(&finding, data);
        buffer_done(&inquiry.found);
    }
}

int requirements_check_folder(int folder, struct wb_error *err) {
    AUTO_FD int image = blank_open_nameless(folder);
    if (image < 0)
        return wb_fail(err, WB_UNSUPPORTED,
                       "the state folder cannot hold volumes (O_TMPFILE: %s): put state_dir on a "
                       "local disk, " OR_MEMORY,
                       strerror(errno));
    return 0;
}
