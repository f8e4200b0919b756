/* remove.c: deletes a file, a link or a tree. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"
#include "files/walk.h"

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* By identity and not by name, so that no spelling slips past. */
static bool holds_workspace(const struct stat *folder) {
    AUTO_BUFFER struct buffer upward = { 0 };
    struct stat below = { 0 };
    struct stat above;
    buffer_puts(&upward, ".");
    while (stat(upward.data, &above) == 0 && !same_file(&above, &below)) {
        if (same_file(&above, folder))
            return true;
        below = above;
        buffer_puts(&upward, "/..");
    }
    return false;
}

int remove_check(const char *path, struct wb_error *err) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return path_fail(err, path);
    if (holds_workspace(&status))
        return path_refuse(err, WB_INVALID, path,
                           "the workspace and the folders above it cannot be removed");
    if (text_equal(path_name(path), ".") || text_equal(path_name(path), ".."))
        return path_refuse(err, WB_INVALID, path, "name the folder without a final . or ..");
    if (file_is_mount_point(AT_FDCWD, path))
        return path_refuse(err, WB_FORBIDDEN, path, "a mount point cannot be removed");
    AUTO_FREE char *parent = path_parent(path);
    return access(parent, W_OK) < 0 ? path_fail(err, path) : 0;
}

static int remove_node(const FTSENT *node, void *unused, struct wb_error *err) {
    (void)unused;
    if (node->fts_info == FTS_D) {
        /* Another user's folder stays as it is. If that matters, what is inside will say so. */
        if ((node->fts_statp->st_mode & S_IRWXU) != S_IRWXU &&
            fchmodat(AT_FDCWD, node->fts_accpath, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 &&
            errno != EPERM)
            return path_fail(err, node->fts_path);
        return 0;
    }
    int flags = node->fts_info == FTS_DP ? AT_REMOVEDIR : 0;
    if (unlinkat(AT_FDCWD, node->fts_accpath, flags) < 0 && errno != ENOENT)
        return path_fail(err, node->fts_path);
    return 0;
}

/* A mount point in the folder itself is one of the host's paths, and stays. */
static int remove_inner_node(const FTSENT *node, void *unused, struct wb_error *err) {
    bool stays = node->fts_level == FTS_ROOTLEVEL ||
                 (node->fts_level == 1 && file_is_mount_point(AT_FDCWD, node->fts_accpath));
    return stays ? 0 : remove_node(node, unused, err);
}

int remove_contents(const char *folder, struct wb_error *err) {
    return walk(folder, FTS_XDEV, remove_inner_node, NULL, err);
}

int files_remove(const char *path, struct wb_error *err) {
    /* A final slash would make the kernel follow a link. */
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    AUTO_FREE char *bare = xstrndup(path, length);
    if (remove_check(bare, err) < 0)
        return -1;
    return walk(bare, FTS_XDEV, remove_node, NULL, err);
}
