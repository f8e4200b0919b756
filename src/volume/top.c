#include "volume/top.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/entry.h"
#include "wire/xattrs.h"

struct top top;

static int64_t made_ns[COUNT_OF(entry_volume_roots)];

int top_open(const char *path) {
    top.path = realpath(path, NULL);
    top.fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(made_ns); i++) {
        AUTO_FD int root = top_read(entry_volume_roots[i].path);
        struct stat status;
        struct statfs system;
        if (root < 0 || fstat(root, &status) < 0 || fstatfs(root, &system) < 0)
            return -1;
        made_ns[i] = entry_time_to_ns(status.st_mtim);
        top.in_memory = system.f_type == TMPFS_MAGIC;
        top.notes_each_access = !(system.f_flags & (ST_RELATIME | ST_NOATIME));
    }
    return top.path ? 0 : -1;
}

static bool is_content(int folder, const char *name) {
    return !text_equal(name, ".") && !text_equal(name, "..") && !file_is_mount_point(folder, name);
}

static bool is_empty(int folder) {
    struct dirent64 room[2];
    ssize_t size;
    while ((size = getdents64(folder, room, sizeof room)) > 0)
        for (const char *at = (const char *)room; at < (const char *)room + size;) {
            const struct dirent64 *entry = (const void *)at;
            if (is_content(folder, entry->d_name))
                return false;
            at += entry->d_reclen;
        }
    return size == 0;
}

/* It looks at all that a checkpoint would hold, since times alone hide what one tick has seen. */
static bool is_untouched(const struct entry *root, int64_t mtime_ns) {
    AUTO_FD int fd = top_read(root->path);
    AUTO_BUFFER struct buffer xattrs = { 0 };
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_mode == (S_IFDIR | root->mode) &&
           entry_time_to_ns(status.st_mtim) == mtime_ns && is_empty(fd) &&
           xattrs_read(fd, &xattrs) == 0 && xattrs.size == 0;
}

bool top_is_untouched(void) {
    for (size_t i = 0; i < COUNT_OF(made_ns); i++)
        if (!is_untouched(&entry_volume_roots[i], made_ns[i]))
            return false;
    return true;
}

int top_stat(const char *path, struct stat *status) {
    return fstatat(top.fd, path, status, AT_SYMLINK_NOFOLLOW);
}

int top_read(const char *path) {
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(top.fd, path, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(top.fd, path, flags) : fd; /* another user's file */
}

int top_fail(struct wb_error *err, const char *path) {
    return wb_fail_errno(err, "/%.300s%s", path, strlen(path) > 300 ? "..." : "");
}
