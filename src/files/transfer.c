/* transfer.c: put and get, which move the bytes of one file. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"

#define NEW_FILE_MODE 0644
#define MAX_LINK_HOPS 40 /* as in the kernel */

/* A name in a folder. */
struct place {
    int folder_fd;
    char name[PATH_MAX];
};

static void place_done(struct place *place) {
    fd_release(&place->folder_fd);
}

int file_copy(int from_fd, int to_fd) {
    char bytes[64 * 1024];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(from_fd, bytes, sizeof bytes))) > 0)
        if (fd_write_all(to_fd, bytes, (size_t)got) < 0)
            return -1;
    return (int)got;
}

static int require_regular(const struct stat *status, const char *path, struct wb_error *err) {
    if (S_ISREG(status->st_mode))
        return 0;
    return path_refuse(err, WB_INVALID, path,
                       S_ISDIR(status->st_mode) ? "is a folder, not a file"
                                                : "is a FIFO, a socket or a device, not a file");
}

/* Takes `path` from the place's folder. */
static int place_move(struct place *place, const char *path, bool make_parents) {
    const char *name = path_name(path);
    if (!*name || text_equal(name, ".") || text_equal(name, "..")) {
        errno = EISDIR;
        return -1;
    }
    AUTO_FREE char *parent = path_parent(path);
    int fd = openat(place->folder_fd, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && make_parents)
        fd = folder_open(place->folder_fd, parent, FOLDER_MODE);
    fd_release(&place->folder_fd);
    place->folder_fd = fd;
    TEXT_COPY(place->name, name);
    return fd < 0 ? -1 : 0;
}

/* Moves to where a shell's `>` would write: the end of a chain of links, even a dangling one. */
static int place_follow(struct place *place) {
    for (int hops = 0; hops <= MAX_LINK_HOPS; hops++) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(place->folder_fd, place->name, target, sizeof target - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? 0 : -1;
        target[length] = '\0';
        if (place_move(place, target, false) < 0)
            return -1;
    }
    errno = ELOOP;
    return -1;
}

static int set_xattrs(int fd, char *const *pairs) {
    for (; *pairs; pairs++) {
        const char *value = strchrnul(*pairs, '=');
        AUTO_FREE char *name = xstrndup(*pairs, (size_t)(value - *pairs));
        value += *value == '=';
        if (fsetxattr(fd, name, value, strlen(value), 0) < 0)
            return -1;
    }
    return 0;
}

int files_put(const char *path, const char *mode, char *const *xattrs, struct wb_error *err) {
    unsigned long wanted = strtoul(mode, NULL, 8);
    if (mode[strspn(mode, "01234567")] || wanted > ALLPERMS)
        return wb_fail(err, WB_INVALID, "mode \"%.40s\" is not octal from 0 to 7777", mode);

    __attribute__((cleanup(place_done))) struct place place = { .folder_fd = AT_FDCWD };
    if (place_move(&place, path, true) < 0 || place_follow(&place) < 0)
        return path_fail(err, path);
    struct stat old;
    bool exists = fstatat(place.folder_fd, place.name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && require_regular(&old, path, err) < 0)
        return -1;
    if (!*mode)
        wanted = exists ? old.st_mode & ALLPERMS : NEW_FILE_MODE;

    /* The mode comes after the bytes, since writing clears the set-id bits. */
    AUTO_DRAFT struct draft draft = draft_open(place.folder_fd);
    if (draft.fd < 0 || file_copy(STDIN_FILENO, draft.fd) < 0 || set_xattrs(draft.fd, xattrs) < 0 ||
        draft_set_mode(&draft, (mode_t)wanted) < 0 || draft_publish(&draft, place.name) < 0)
        return path_fail(err, path);
    return 0;
}

int files_get(const char *path, struct wb_error *err) {
    /* Look before opening: to open a FIFO or a device is already to act on it. */
    struct stat status;
    AUTO_FD int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0 || fstat(found, &status) < 0)
        return path_fail(err, path);
    if (require_regular(&status, path, err) < 0)
        return -1;
    AUTO_FD int fd = open(path_of_fd(found).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 || file_copy(fd, STDOUT_FILENO) < 0 ? path_fail(err, path) : 0;
}
