#include "image/plot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <uthash.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "image/cache.h"
#include "image/descent.h"
#include "image/flow.h"

#define NOBODY 65534
#define MAX_RETRIES 10000

/* By inode, since links give a folder many names, and later entries can take them away. */
struct folder_look {
    ino_t inode;
    struct look look;
    UT_hash_handle hh;
};

static const struct look implied_look = { .mode = S_IFDIR | 0755, .mtime.tv_nsec = UTIME_OMIT };

void plot_done(struct plot *plot) {
    struct folder_look *folder = plot->folders;
    HASH_CLEAR(hh, plot->folders);
    for (struct folder_look *next; folder; folder = next) {
        next = folder->hh.next;
        free(folder);
    }
}

void spot_done(struct spot *spot) {
    fd_release(&spot->parent);
}

static int clean_path(char clean[PATH_MAX], const char *path, struct wb_error *err) {
    AUTO_FREE char *copy = xstrdup(path);
    char *end = clean;
    int depth = 0;
    *end = '\0';
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (!*part || text_equal(part, "."))
            continue;
        if (text_equal(part, ".."))
            return wb_fail(err, WB_INVALID, "a path in a layer may not have \"..\"");
        if (++depth > LAYER_MAX_DEPTH || end + strlen(part) + 1 >= clean + PATH_MAX)
            return wb_fail(err, WB_TOO_LARGE, "a path may have %d parts and %d bytes",
                           LAYER_MAX_DEPTH, PATH_MAX - 1);
        end = stpcpy(stpcpy(end, end == clean ? "" : "/"), part);
    }
    return 0;
}

/* A rename or a mount anywhere on the host makes the kernel doubt a "..", and ask for a retry. */
static int open_within(const struct plot *plot, const char *path, size_t length) {
    AUTO_FREE char *prefix = xasprintf("/%.*s", (int)length, path);
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                            .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_XDEV };
    long fd;
    int tries = 0;
    do
        fd = syscall(SYS_openat2, plot->disk.fd, prefix, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < MAX_RETRIES);
    return (int)fd;
}

static int count_entry(struct plot *plot, struct wb_error *err) {
    if (++plot->entry_count > LAYER_MAX_ENTRIES)
        return wb_fail(err, WB_TOO_LARGE, "a layer may have %d entries", LAYER_MAX_ENTRIES);
    return fetch_go_on(plot->fetch, err) < 0 ? -1 : disk_spend(&plot->disk, DISK_ENTRY_BYTES, err);
}

static int no_folder(const char *path, size_t length, struct wb_error *err) {
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return disk_fail(err, "open its folder");
    return wb_fail(err, WB_INVALID, "%.*s is not a folder of this layer",
                   (int)(length < 150 ? length : 150), path);
}

/* The only devices here are whiteouts. */
static bool is_vacant(int parent, const char *name) {
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISCHR(status.st_mode);
}

static size_t parent_length(const char *path, size_t length) {
    const char *slash = memrchr(path, '/', length);
    return slash ? (size_t)(slash - path) : 0;
}

static int open_or_imply(struct plot *plot, const char *path, size_t length, struct wb_error *err) {
    int fd = open_within(plot, path, length);
    if (fd >= 0 || length == 0 || (errno != ENOENT && errno != ENOTDIR))
        return fd < 0 ? no_folder(path, length, err) : fd;
    size_t above = parent_length(path, length), start = above ? above + 1 : 0;
    AUTO_FD int parent = open_or_imply(plot, path, above, err);
    AUTO_FREE char *name = xstrndup(path + start, length - start);
    if (parent < 0)
        return -1;
    if (is_vacant(parent, name) && (count_entry(plot, err) < 0 ||
                                    plot_make_folder(plot, parent, name, &implied_look, err) < 0))
        return -1;
    fd = open_within(plot, path, length);
    return fd < 0 ? no_folder(path, length, err) : fd;
}

static int locate(struct plot *plot, const char *path, bool imply, struct spot *spot,
                  struct wb_error *err) {
    spot->parent = -1;
    if (clean_path(spot->path, path, err) < 0)
        return -1;
    size_t length = parent_length(spot->path, strlen(spot->path));
    spot->name = spot->path + (length ? length + 1 : 0);
    if (imply)
        spot->parent = open_or_imply(plot, spot->path, length, err);
    else if ((spot->parent = open_within(plot, spot->path, length)) < 0)
        no_folder(spot->path, length, err);
    return spot->parent < 0 ? -1 : 0;
}

int plot_find(struct plot *plot, const char *path, struct spot *spot, struct wb_error *err) {
    return locate(plot, path, false, spot, err);
}

int plot_prepare(struct plot *plot, const char *path, struct spot *spot, struct wb_error *err) {
    return locate(plot, path, true, spot, err) < 0 ? -1 : count_entry(plot, err);
}

int plot_make_opaque(int parent, const char *name, struct wb_error *err) {
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fsetxattr(fd, PLOT_OPAQUE, "y", 1, 0) < 0)
        return disk_fail(err, "set " PLOT_OPAQUE " in the state_dir");
    return 0;
}

static void remember(struct plot *plot, ino_t inode, const struct look *look) {
    struct folder_look *folder;
    HASH_FIND(hh, plot->folders, &inode, sizeof inode, folder);
    if (!folder) {
        folder = NEW(struct folder_look);
        folder->inode = inode;
        HASH_ADD(hh, plot->folders, inode, sizeof inode, folder);
    }
    folder->look = *look;
}

/* What it replaces hid the lower layers' folder, so it must too. */
int plot_make_folder(struct plot *plot, int parent, const char *name, const struct look *look,
                     struct wb_error *err) {
    struct stat status;
    bool existed = fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!existed || !S_ISDIR(status.st_mode)) {
        if ((existed && unlinkat(parent, name, 0) < 0) || mkdirat(parent, name, 0700) < 0 ||
            fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return disk_fail(err, "make a folder");
        if (existed && plot_make_opaque(parent, name, err) < 0)
            return -1;
    }
    remember(plot, status.st_ino, look);
    return 0;
}

static uid_t host_id(const struct plot *plot, int64_t id) {
    return plot->first_id + (id >= 0 && id < IMAGE_OWNERS ? (uid_t)id : NOBODY);
}

/* Unshifted, a set-id bit would lend the daemon's own rights. */
static mode_t host_mode(const struct plot *plot, mode_t mode) {
    return mode & (plot->first_id ? ALLPERMS : ACCESSPERMS | S_ISVTX);
}

/* The owner comes first, since changing it clears the set-id bits. */
static int dress_open(const struct plot *plot, int fd, const struct look *look) {
    if (plot->first_id && fchown(fd, host_id(plot, look->uid), host_id(plot, look->gid)) < 0)
        return -1;
    if (fchmod(fd, host_mode(plot, look->mode)) < 0)
        return -1;
    return futimens(fd, (struct timespec[]){ look->mtime, look->mtime });
}

static int dress_named(const struct plot *plot, const struct spot *spot, const struct look *look) {
    if (plot->first_id && fchownat(spot->parent, spot->name, host_id(plot, look->uid),
                                   host_id(plot, look->gid), AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISFIFO(look->mode) &&
        fchmodat(spot->parent, spot->name, host_mode(plot, look->mode), 0) < 0)
        return -1;
    return utimensat(spot->parent, spot->name, (struct timespec[]){ look->mtime, look->mtime },
                     AT_SYMLINK_NOFOLLOW);
}

int plot_dress(const struct plot *plot, const struct spot *spot, int fd, const struct look *look,
               struct wb_error *err) {
    if ((fd < 0 ? dress_named(plot, spot, look) : dress_open(plot, fd, look)) < 0)
        return disk_fail(err, "set its owner, mode and time");
    return 0;
}

static int dress_folder(struct plot *plot, int fd, struct wb_error *err) {
    struct stat status;
    struct folder_look *folder;
    if (fstat(fd, &status) < 0)
        return disk_fail(err, "examine a folder");
    HASH_FIND(hh, plot->folders, &status.st_ino, sizeof status.st_ino, folder);
    if (dress_open(plot, fd, folder ? &folder->look : &implied_look) < 0)
        return disk_fail(err, "set a folder's owner, mode and time");
    return fetch_go_on(plot->fetch, err);
}

int plot_finish(struct plot *plot, struct wb_error *err) {
    AUTO_DESCENT struct descent descent;
    int more = descent_begin(&descent, plot->disk.fd, err);
    while (more >= 0 && (more = descent_step(&descent, err)) > 0)
        more = descent.leaving ? dress_folder(plot, descent.folder, err)
                               : fetch_go_on(plot->fetch, err);
    return more;
}
