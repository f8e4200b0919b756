#include "providers/native/scaffold.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "image/accounts.h"
#include "providers/native/rootfs.h"
#include "wire/message.h"

#define APT_SETTINGS "etc/apt/apt.conf.d"

enum { MAX_LOOKUP_TRIES = 1000 };

/* A file if it has a text, a link if it has a target, and otherwise a folder. */
struct part {
    const char *path, *text, *target;
};

static const struct part common[] = {
    { .path = "dev" },
    { "dev/fd", .target = "/proc/self/fd" },
    { "dev/ptmx", .target = "pts/ptmx" },
    { .path = "dev/pts" },
    { .path = "dev/shm" },
    { "dev/stderr", .target = "/proc/self/fd/2" },
    { "dev/stdin", .target = "/proc/self/fd/0" },
    { "dev/stdout", .target = "/proc/self/fd/1" },
    { .path = "etc" },
    { "etc/hostname", .text = ROOTFS_HOSTNAME "\n" },
    { "etc/hosts", .text = "127.0.0.1 localhost " ROOTFS_HOSTNAME "\n::1 localhost\n" },
    { "etc/mtab", .target = "../proc/self/mounts" },
    { "etc/resolv.conf", .text = "nameserver 127.0.0.1\n" },
    { .path = "home" },
    { .path = "home/user" },
    { .path = "proc" },
    { .path = "run" },
    { .path = "sys" },
    { .path = "tmp" },
    { .path = "var" },
    { "var/run", .target = "../run" },
    { "var/tmp", .target = "../tmp" },
    { .path = "workspace" },
};

static const struct part without_image[] = {
    { "etc/group", .text = "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n" },
    { "etc/nsswitch.conf", .text = "passwd: files\ngroup: files\nhosts: files dns\n" },
    { "etc/os-release", .target = "../usr/lib/os-release" },
    { "etc/passwd", .text = "root:x:0:0:root:/:/usr/sbin/nologin\n"
                            "user:x:1000:1000:user:" ROOTFS_HOME ":/bin/bash\n"
                            "nobody:x:65534:65534:nobody:/:/usr/sbin/nologin\n" },
    { .path = "etc/pki" },
    { .path = "etc/pki/tls" },
    { .path = "etc/pki/tls/certs" },
    { "etc/pki/tls/certs/ca-bundle.crt", .target = GATE_BUNDLE_PATH },
    { .path = "etc/ssl" },
    { "etc/ssl/cert.pem", .target = GATE_BUNDLE_PATH },
    { .path = "etc/ssl/certs" },
    { "etc/ssl/certs/ca-certificates.crt", .target = GATE_BUNDLE_PATH },
    /* `openssl req` needs one, and the host's may hold a PIN. */
    { "etc/ssl/openssl.cnf", .text =
                                 "[req]\ndistinguished_name = name\nx509_extensions = self_signed\n"
                                 "[name]\ncommonName = Common name\n"
                                 "[self_signed]\nbasicConstraints = critical, CA:true\n" },
};

/* apt checks that it has become `_apt`, so a feigned setuid does not satisfy it. */
static const struct part apt_as_root[] = {
    { .path = "etc/apt" },
    { .path = APT_SETTINGS },
    { APT_SETTINGS "/zz-warmbox", .text = "APT::Sandbox::User \"root\";\n" },
};

static int make_part(const struct part *part) {
    if (!part->text)
        return part->target ? symlink(part->target, part->path) : mkdir(part->path, 0755);
    AUTO_FD int fd = open(part->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 ? -1 : fd_write_all(fd, part->text, strlen(part->text));
}

static int make_parts(const struct part *parts, size_t count, struct wb_error *err) {
    for (size_t i = 0; i < count; i++)
        if (make_part(&parts[i]) < 0)
            return wb_fail_errno(err, "make /%s in the sandbox", parts[i].path);
    return 0;
}

int scaffold_begin(struct wb_error *err) {
    return make_parts(common, COUNT_OF(common), err);
}

int scaffold_fit_host(struct wb_error *err) {
    return make_parts(without_image, COUNT_OF(without_image), err);
}

/* Follows links as the sandbox would. A rename or a mount anywhere on the host makes the kernel
 * doubt a "..", and ask for another try. */
static int open_in(int image, const char *path) {
    struct open_how how = { .flags = O_PATH | O_CLOEXEC,
                            .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
    for (int tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, image, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || tries == MAX_LOOKUP_TRIES)
            return fd;
    }
}

static bool is_of_type(int fd, mode_t type) {
    struct stat inode;
    return fd >= 0 && fstat(fd, &inode) == 0 && (inode.st_mode & S_IFMT) == type;
}

static bool has(int image, const char *path, mode_t type) {
    AUTO_FD int fd = open_in(image, path);
    return is_of_type(fd, type);
}

/* Whatever is not a regular file counts as empty. */
static int read_accounts(int image, const char *path, struct buffer *text, struct wb_error *err) {
    AUTO_FD int fd = open_in(image, path);
    AUTO_FREE char *found = xasprintf("/proc/self/fd/%d", fd);
    if (!is_of_type(fd, S_IFREG) || file_read(AT_FDCWD, found, ACCOUNTS_MAX_BYTES, text) == 0)
        return 0;
    if (errno == EFBIG)
        return wb_fail(err, WB_TOO_LARGE, "the image's %s is larger than %zu bytes", path,
                       ACCOUNTS_MAX_BYTES);
    return wb_fail_errno(err, "read the image's %s", path);
}

static const char *choose_shell(int image) {
    if (has(image, "/bin/bash", S_IFREG))
        return "/bin/bash";
    return has(image, "/bin/sh", S_IFREG) ? "/bin/sh" : "/sbin/nologin";
}

static int make_accounts(int image, struct wb_error *err) {
    AUTO_BUFFER struct buffer their_passwd = { 0 };
    AUTO_BUFFER struct buffer their_group = { 0 };
    if (read_accounts(image, "/etc/passwd", &their_passwd, err) < 0 ||
        read_accounts(image, "/etc/group", &their_group, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer passwd = { 0 };
    AUTO_BUFFER struct buffer group = { 0 };
    accounts_passwd(&passwd, buffer_text(&their_passwd), choose_shell(image));
    accounts_group(&group, buffer_text(&their_group));
    const struct part files[] = { { "etc/passwd", .text = passwd.data },
                                  { "etc/group", .text = group.data } };
    return make_parts(files, COUNT_OF(files), err);
}

int scaffold_fit_image(const char *path, bool stays_root, struct wb_error *err) {
    AUTO_FD int image = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (image < 0)
        return wb_fail_errno(err, "open the image");
    if (stays_root && has(image, APT_SETTINGS, S_IFDIR) &&
        make_parts(apt_as_root, COUNT_OF(apt_as_root), err) < 0)
        return -1;
    return make_accounts(image, err);
}
