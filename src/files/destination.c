#include "files/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"

#define MAX_RACES 100

struct folder_setting {
    char *path;
    size_t order;
    unsigned open_flags;
    mode_t mode;
    struct timespec mtime;
};

/* For gVisor, which has no openat2. It follows no link at all. */
static int walk_beneath(int root_fd, const char *path) {
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_FREE char *parts = xstrdup(path);
    int fd = openat(root_fd, ".", flags);
    for (char *rest = parts, *part; fd >= 0 && (part = strsep(&rest, "/"));) {
        AUTO_FD int parent_fd = fd;
        errno = EXDEV;
        fd = text_equal(part, "..") ? -1 : openat(parent_fd, part, flags);
    }
    return fd;
}

static int open_beneath(const struct destination *destination, const char *path, unsigned flags) {
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC | flags,
                            .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS };
    /* EAGAIN: a link held "..", and something on the host was renamed or mounted meanwhile. */
    for (int races = 0;; races++) {
        long fd = syscall(SYS_openat2, destination->root_fd, path, &how, sizeof how);
        if (fd < 0 && errno == ENOSYS)
            return walk_beneath(destination->root_fd, path);
        if (fd >= 0 || errno != EAGAIN || races == MAX_RACES)
            return (int)fd;
    }
}

int destination_find(const struct destination *destination, const char *path) {
    return open_beneath(destination, path, 0);
}

static struct folder_setting *note(struct destination *destination, const char *path, mode_t mode) {
    if (destination->count == destination->capacity) {
        destination->capacity = 2 * destination->capacity + 16;
        destination->settings =
            xrealloc(destination->settings, destination->capacity * sizeof *destination->settings);
    }
    size_t order = destination->count++;
    destination->settings[order] = (struct folder_setting){
        .path = xstrdup(path), .order = order, .mode = mode, .mtime.tv_nsec = UTIME_OMIT
    };
    return &destination->settings[order];
}

void destination_settle(struct destination *destination, const struct entry *folder) {
    struct folder_setting *setting = note(destination, folder->path, folder->mode);
    setting->mtime = entry_time_from_ns(folder->mtime_ns);
    setting->open_flags = O_NOFOLLOW;
}

/* A folder that is not ours stays locked, and whatever is written there then says so. */
static void unlock(struct destination *destination, const char *path, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0 || (status.st_mode & S_IRWXU) == S_IRWXU)
        return;
    mode_t mode = status.st_mode & ALLPERMS;
    if (chmod(path_of_fd(fd).text, mode | S_IRWXU) == 0)
        (void)note(destination, path, mode);
}

int destination_open(struct destination *destination, const char *path) {
    *destination = (struct destination){ .root_fd = folder_open(AT_FDCWD, path, FOLDER_MODE) };
    return destination->root_fd < 0 ? -1 : 0;
}

/* Enters `path`, whose parent is open and unlocked. */
static int step_into(struct destination *destination, int parent_fd, const char *path) {
    int fd = destination_find(destination, path);
    if (fd < 0 && errno == ENOENT && mkdirat(parent_fd, path_name(path), FOLDER_MODE) == 0)
        fd = destination_find(destination, path);
    if (fd >= 0)
        unlock(destination, path, fd);
    return fd;
}

static int enter_by_steps(struct destination *destination, const char *path) {
    AUTO_FREE char *prefix = xstrdup(path);
    int fd = step_into(destination, destination->root_fd, ".");
    for (size_t end = 0; fd >= 0 && path[end];) {
        AUTO_FD int parent_fd = fd;
        end += 1 + strcspn(path + end + 1, "/");
        prefix[end] = '\0';
        fd = step_into(destination, parent_fd, prefix);
        prefix[end] = path[end];
    }
    return fd;
}

int destination_enter(struct destination *destination, const char *path) {
    int fd = destination_find(destination, path);
    if (fd < 0)
        return errno == ENOENT || errno == EACCES ? enter_by_steps(destination, path) : -1;
    unlock(destination, path, fd);
    return fd;
}

static size_t depth_rank(const struct folder_setting *setting) {
    return strcmp(setting->path, ".") == 0 ? 0 : strlen(setting->path);
}

/* Children come first, since a parent's mode may shut us out; of two settings, the later wins. */
static int by_turn(const void *left, const void *right) {
    const struct folder_setting *a = left;
    const struct folder_setting *b = right;
    if (depth_rank(a) != depth_rank(b))
        return depth_rank(a) > depth_rank(b) ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static int apply(const struct destination *destination, const struct folder_setting *setting) {
    AUTO_FD int fd = open_beneath(destination, setting->path, setting->open_flags);
    if (fd < 0) /* a later entry may have put something else in its place */
        return errno == ENOENT || errno == ENOTDIR || errno == EXDEV || errno == ELOOP ? 0 : -1;
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, setting->mtime };
    if (utimensat(AT_FDCWD, path_of_fd(fd).text, times, 0) < 0)
        return -1;
    return chmod(path_of_fd(fd).text, setting->mode);
}

int destination_leave(struct destination *destination, const char *path, struct wb_error *err) {
    for (; destination->count > 0; destination->count--) {
        struct folder_setting *last = &destination->settings[destination->count - 1];
        if (text_starts(path, last->path) && path[strlen(last->path)] == '/')
            break;
        if (apply(destination, last) < 0)
            return path_fail(err, last->path);
        free(last->path);
    }
    return 0;
}

int destination_close(struct destination *destination, struct wb_error *err) {
    int result = 0;
    if (destination->count > 0)
        qsort(destination->settings, destination->count, sizeof *destination->settings, by_turn);
    for (size_t i = 0; i < destination->count; i++) {
        struct folder_setting *setting = &destination->settings[i];
        if (apply(destination, setting) < 0)
            result = path_fail(err, setting->path);
        free(setting->path);
    }
    free(destination->settings);
    fd_release(&destination->root_fd);
    return result;
}
