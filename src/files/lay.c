/* lay.c: makes a volume equal to an entry stream.
 *
 * The roots are emptied first and nobody else is writing, so each entry is made in place. This runs
 * under the workload's memory cap, so a folder is settled and forgotten as the stream leaves it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/destination.h"
#include "files/operations.h"
#include "wire/xattrs.h"

struct layer {
    struct destination destination;
    struct destination shut; /* folders that would bar the way to a later hard link's target */
    struct entry_reader reader;
    char *parent; /* that of the last entry, which the next one often shares */
    int parent_fd;
};

static int set_folder_xattrs(const struct entry *entry) {
    AUTO_FD int fd = open(entry->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -1 : xattrs_write(fd, entry, false);
}

static int reset_root(const struct entry *root, struct wb_error *err) {
    struct stat status;
    if (lstat(root->path, &status) < 0 || !S_ISDIR(status.st_mode)) {
        (void)unlink(root->path);
        AUTO_FD int made = folder_open(AT_FDCWD, root->path, FOLDER_MODE);
    }
    if (chmod(root->path, root->mode) < 0 || set_folder_xattrs(root) < 0)
        return path_fail(err, root->path);
    return remove_contents(root->path, err);
}

/* Returns what follows the root in `path`, or NULL if that lies in none. */
static const char *after_root(const char *path) {
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++) {
        size_t length = strlen(entry_volume_roots[i].path);
        if (text_starts(path, entry_volume_roots[i].path) && strchr("/", path[length]))
            return path + length;
    }
    return NULL;
}

static int enter_parent(struct layer *layer, const char *path) {
    AUTO_FREE char *parent = path_parent(path);
    if (layer->parent && text_equal(parent, layer->parent))
        return layer->parent_fd;
    fd_release(&layer->parent_fd);
    free(layer->parent);
    layer->parent = xstrdup(parent);
    return layer->parent_fd = destination_find(&layer->destination, parent);
}

/* Attributes can only be set on a writable file, and a write clears the setuid bits. */
static bool needs_late_mode(const struct entry *entry) {
    return entry->xattrs_size > 0 || (entry->mode & ~(mode_t)ACCESSPERMS);
}

static int finish_file(int fd, const struct entry *entry, uint64_t written) {
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, entry_time_from_ns(entry->mtime_ns) };
    if (written < entry->size && ftruncate(fd, (off_t)entry->size) < 0)
        return -1;
    if (needs_late_mode(entry) &&
        (xattrs_write(fd, entry, true) < 0 || fchmod(fd, entry->mode) < 0))
        return -1;
    return futimens(fd, times);
}

static int create(int parent_fd, const struct entry *entry) {
    return openat(parent_fd, path_name(entry->path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  needs_late_mode(entry) ? 0600 : entry->mode);
}

static int lay_file(struct layer *layer, const struct entry *entry, struct wb_error *err) {
    AUTO_FD int fd = create(layer->parent_fd, entry);
    if (fd < 0)
        return path_fail(err, entry->path);
    struct entry_piece piece;
    uint64_t written = 0;
    int more;
    while ((more = entry_read_piece(&layer->reader, &piece, err)) > 0) {
        if ((piece.offset != written && lseek(fd, (off_t)piece.offset, SEEK_SET) < 0) ||
            fd_write_all(fd, piece.bytes, piece.size) < 0)
            return path_fail(err, entry->path);
        written = piece.offset + piece.size;
    }
    return more == 0 && finish_file(fd, entry, written) < 0 ? path_fail(err, entry->path) : more;
}

static int copy_file(int parent_fd, struct entry entry, const struct stat *status) {
    AUTO_BUFFER struct buffer xattrs = { 0 };
    mode_t mode = status->st_mode & ALLPERMS;
    AUTO_FD int from = chmod(entry.target, S_IRUSR) < 0 ? -1 : open(entry.target, O_RDONLY);
    if (from < 0 || xattrs_read(from, &xattrs) < 0 || fchmod(from, mode) < 0)
        return -1;
    entry.xattrs = xattrs.data;
    entry.xattrs_size = xattrs.size;
    AUTO_FD int to = create(parent_fd, &entry);
    ssize_t sent = to < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, INT32_MAX);
    return sent < 0 ? -1 : finish_file(to, &entry, entry.size);
}

/* One provider's roots share a mount and another's do not, so a link may have to become a copy. */
static int copy_across_roots(int parent_fd, struct entry entry) {
    char target[ENTRY_MAX_PATH + 1] = "";
    struct stat status;
    if (lstat(entry.target, &status) < 0 ||
        (S_ISLNK(status.st_mode) && readlink(entry.target, target, ENTRY_MAX_PATH) < 0))
        return -1;
    entry.mode = status.st_mode & ALLPERMS;
    entry.mtime_ns = entry_time_to_ns(status.st_mtim);
    if (S_ISREG(status.st_mode))
        return copy_file(parent_fd, entry, &status);
    entry.type = S_ISLNK(status.st_mode) ? ENTRY_SYMLINK : ENTRY_FIFO;
    entry.target = target;
    return unpack_special(parent_fd, path_name(entry.path), &entry);
}

static int make_hard_link(const struct layer *layer, const struct entry *entry) {
    AUTO_FREE char *folder = path_parent(entry->target);
    AUTO_FD int folder_fd = destination_find(&layer->destination, folder);
    if (folder_fd < 0)
        return -1;
    if (linkat(folder_fd, path_name(entry->target), layer->parent_fd, path_name(entry->path), 0) ==
        0)
        return 0;
    return errno == EXDEV ? copy_across_roots(layer->parent_fd, *entry) : -1;
}

static int make_folder(struct layer *layer, const struct entry *entry, bool is_root) {
    if (!is_root && mkdirat(layer->parent_fd, path_name(entry->path), FOLDER_MODE) < 0)
        return -1;
    destination_settle(entry->mode & S_IXUSR ? &layer->destination : &layer->shut, entry);
    return entry->xattrs_size > 0 ? set_folder_xattrs(entry) : 0;
}

static int lay(struct layer *layer, const struct entry *entry, struct wb_error *err) {
    const char *rest = after_root(entry->path);
    if (!rest || (!*rest && entry->type != ENTRY_DIR) || entry->type >= ENTRY_OTHER ||
        (entry->type == ENTRY_HARDLINK && !after_root(entry->target)))
        return path_refuse(err, WB_INVALID, entry->path, "cannot be part of a volume");
    if (destination_leave(&layer->destination, entry->path, err) < 0)
        return -1;
    if (enter_parent(layer, entry->path) < 0)
        return path_fail(err, entry->path);
    if (*rest && !strchr(rest + 1, '/') && file_is_mount_point(layer->parent_fd, rest + 1))
        return wb_fail(err, WB_CONFLICT,
                       "the session has its own /%.300s, where a host path is now mounted; take "
                       "that path out of `read` or `write`, and move the session's files",
                       entry->path);
    if (entry->type == ENTRY_FILE)
        return lay_file(layer, entry, err);
    int made = entry->type == ENTRY_DIR ? make_folder(layer, entry, !*rest)
               : entry->type == ENTRY_HARDLINK
                   ? make_hard_link(layer, entry)
                   : unpack_special(layer->parent_fd, path_name(entry->path), entry);
    return made < 0 ? path_fail(err, entry->path) : 0;
}

static int lay_all(struct layer *layer, struct wb_error *err) {
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++)
        if (reset_root(&entry_volume_roots[i], err) < 0)
            return -1;
    struct entry entry;
    int more;
    while ((more = entry_read(&layer->reader, &entry, err)) > 0)
        if (lay(layer, &entry, err) < 0)
            return -1;
    return more;
}

int files_lay(const char *path, struct wb_error *err) {
    struct layer layer = { .reader.read = input_read, .parent_fd = -1 };
    if (chdir(path) < 0 || destination_open(&layer.destination, ".") < 0)
        return path_fail(err, path);
    struct wb_error lesser;
    int laid = destination_open(&layer.shut, ".") < 0 ? path_fail(err, path) : lay_all(&layer, err);
    int closed = destination_close(&layer.destination, laid < 0 ? &lesser : err);
    closed |= destination_close(&layer.shut, laid < 0 ? &lesser : err);
    entry_reader_done(&layer.reader);
    fd_release(&layer.parent_fd);
    free(layer.parent);
    return laid < 0 ? -1 : closed;
}
