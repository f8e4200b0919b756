/* move.c: renames, or else copies and removes: each root of the volume is a mount of its own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "files/operations.h"
#include "wire/xattrs.h"

/* These two set errno. */

static int copy_file(const char *path, const struct stat *status, int folder, const char *name) {
    AUTO_FD int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER struct buffer xattrs = { 0 };
    if (fd < 0 || xattrs_read(fd, &xattrs) < 0)
        return -1;
    const struct entry entry = { .xattrs = buffer_text(&xattrs), .xattrs_size = xattrs.size };
    AUTO_DRAFT struct draft draft = draft_open(folder);
    if (draft.fd < 0 || file_copy(fd, draft.fd) < 0 || xattrs_write(draft.fd, &entry, true) < 0 ||
        draft_set_mode(&draft, status->st_mode & ALLPERMS) < 0 ||
        futimens(draft.fd, (struct timespec[]){ status->st_atim, status->st_mtim }) < 0)
        return -1;
    return draft_publish(&draft, name);
}

static int copy_link(const char *path, const struct stat *status, int folder, const char *name) {
    char target[ENTRY_MAX_PATH + 1] = "";
    const struct entry entry = { .type = ENTRY_SYMLINK,
                                 .target = target,
                                 .mtime_ns = entry_time_to_ns(status->st_mtim) };
    return readlink(path, target, ENTRY_MAX_PATH) < 0 ? -1 : unpack_special(folder, name, &entry);
}

/* Its complaint goes ahead of its parent's. */
static _Noreturn void pack_into(int pipe_end, const char *path) {
    struct wb_error err = { 0 };
    if (dup2(pipe_end, STDOUT_FILENO) >= 0 && files_pack(path, &err) < 0)
        (void)dprintf(STDERR_FILENO, "%.200s; ", err.message);
    _exit((int)err.code);
}

/* A child packs it into our standard input. Without its end record, the unpacking fails. */
static int copy_folder(const char *path, const struct stat *status, const char *to,
                       struct wb_error *err) {
    int ends[2], packed = 0;
    if ((rmdir(to) < 0 && errno != ENOENT) || pipe(ends) < 0)
        return path_fail(err, to);
    AUTO_FD int reading = ends[0], writing = ends[1];
    pid_t packer = fork();
    if (packer == 0) {
        fd_release(&reading);
        pack_into(writing, path);
    }
    fd_release(&writing);
    if (packer < 0 || dup2(reading, STDIN_FILENO) < 0)
        return wb_fail_errno(err, "cannot start a process");
    fd_release(&reading);
    int unpacked = files_unpack(to, err);
    (void)close(STDIN_FILENO);
    (void)waitpid(packer, &packed, 0);
    if (unpacked == 0)
        return chmod(to, status->st_mode & ACCESSPERMS) < 0 ? path_fail(err, to) : 0;
    (void)files_remove(to, &(struct wb_error){ 0 });
    if (WIFEXITED(packed) && WEXITSTATUS(packed))
        return path_refuse(err, WEXITSTATUS(packed), path, "it stays where it is");
    return -1;
}

static int carry(const char *path, const struct stat *status, int folder, const char *to,
                 struct wb_error *err) {
    if (remove_check(path, err) < 0)
        return -1;
    if (S_ISDIR(status->st_mode))
        return copy_folder(path, status, to, err);
    if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))
        return path_refuse(err, WB_INVALID, path, "only files, folders and links move that far");
    int copied =
        (S_ISREG(status->st_mode) ? copy_file : copy_link)(path, status, folder, path_name(to));
    return copied < 0 ? path_fail(err, to) : 0;
}

int files_move(const char *path, const char *to, struct wb_error *err) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return path_fail(err, path);
    AUTO_FREE char *parent = path_parent(to);
    AUTO_FD int folder = folder_open(AT_FDCWD, parent, FOLDER_MODE);
    if (folder >= 0 && rename(path, to) == 0)
        return files_stat(to, err);
    if (errno != EXDEV)
        return path_fail(err, to);
    if (carry(path, &status, folder, to, err) < 0 || files_remove(path, err) < 0)
        return -1;
    return files_stat(to, err);
}
