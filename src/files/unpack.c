/* unpack.c: lays an entry stream into a folder.
 *
 * Each entry is made by its last name alone, in a parent that was opened beneath the folder, with
 * calls that do not follow a link. What has that name already is replaced, never written through.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "files/destination.h"
#include "files/operations.h"
#include "wire/entry.h"

static int entry_fail(struct wb_error *err, const struct entry *entry) {
    if (errno == EXDEV)
        return path_refuse(err, WB_INVALID, entry->path, "leads out of the folder");
    if (errno == ENOTEMPTY)
        return path_refuse(err, WB_INVALID, entry->path, "would replace a folder that has files");
    if (errno == ENOENT && entry->type == ENTRY_HARDLINK)
        return path_refuse(err, WB_INVALID, entry->path, "is a hard link to a missing file");
    return path_fail(err, entry->path);
}

/* Frees a name, unless a folder with contents has it. */
static int vacate(int parent_fd, const char *name) {
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    return errno == EISDIR ? unlinkat(parent_fd, name, AT_REMOVEDIR) : -1;
}

static int set_time(int parent_fd, const char *name, const struct entry *entry) {
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, entry_time_from_ns(entry->mtime_ns) };
    return utimensat(parent_fd, name, times, AT_SYMLINK_NOFOLLOW);
}

static int make_folder(struct destination *destination, int parent_fd, const char *name,
                       const struct entry *entry) {
    struct stat old;
    if (fstatat(parent_fd, name, &old, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(old.st_mode))
        if (vacate(parent_fd, name) < 0 || mkdirat(parent_fd, name, entry->mode | S_IRWXU) < 0)
            return -1;
    destination_settle(destination, entry);
    return 0;
}

static int make_hard_link(const struct destination *destination, int parent_fd, const char *name,
                          const struct entry *entry) {
    AUTO_FREE char *folder = path_parent(entry->target);
    AUTO_FD int folder_fd = destination_find(destination, folder);
    const char *source = path_name(entry->target);
    struct stat shared;
    struct stat old;
    if (folder_fd < 0 || fstatat(folder_fd, source, &shared, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    /* tar records a file that it was given twice as a link to itself. */
    if (fstatat(parent_fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && old.st_dev == shared.st_dev &&
        old.st_ino == shared.st_ino)
        return 0;
    return vacate(parent_fd, name) < 0 ? -1 : linkat(folder_fd, source, parent_fd, name, 0);
}

int unpack_special(int parent_fd, const char *name, const struct entry *entry) {
    if (vacate(parent_fd, name) < 0)
        return -1;
    int made = entry->type == ENTRY_FIFO ? mkfifoat(parent_fd, name, entry->mode)
                                         : symlinkat(entry->target, parent_fd, name);
    return made < 0 ? -1 : set_time(parent_fd, name, entry);
}

static int publish_file(struct draft *draft, const char *name, const struct entry *entry) {
    int parent_fd = draft->folder_fd;
    if (ftruncate(draft->fd, (off_t)entry->size) < 0 || draft_set_mode(draft, entry->mode) < 0)
        return -1;
    /* A draft replaces anything but a folder. */
    if (unlinkat(parent_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT && errno != ENOTDIR)
        return -1;
    return draft_publish(draft, name) < 0 ? -1 : set_time(parent_fd, name, entry);
}

static int lay_file(struct entry_reader *reader, int parent_fd, const struct entry *entry,
                    struct wb_error *err) {
    AUTO_DRAFT struct draft draft = draft_open(parent_fd);
    if (draft.fd < 0)
        return entry_fail(err, entry);
    struct entry_piece piece;
    int more;
    while ((more = entry_read_piece(reader, &piece, err)) > 0)
        if (lseek(draft.fd, (off_t)piece.offset, SEEK_SET) < 0 ||
            fd_write_all(draft.fd, piece.bytes, piece.size) < 0)
            return entry_fail(err, entry);
    if (more == 0 && publish_file(&draft, path_name(entry->path), entry) < 0)
        return entry_fail(err, entry);
    return more;
}

static int lay(struct destination *destination, struct entry_reader *reader,
               const struct entry *entry, struct wb_error *err) {
    const char *name = path_name(entry->path);
    AUTO_FREE char *parent = path_parent(entry->path);
    AUTO_FD int parent_fd = destination_enter(destination, parent);
    if (parent_fd < 0)
        return entry_fail(err, entry);
    int made = 0;
    switch (entry->type) {
    case ENTRY_FILE:
        return lay_file(reader, parent_fd, entry, err);
    case ENTRY_DIR:
        made = make_folder(destination, parent_fd, name, entry);
        break;
    case ENTRY_HARDLINK:
        made = make_hard_link(destination, parent_fd, name, entry);
        break;
    case ENTRY_SYMLINK:
    case ENTRY_FIFO:
        made = unpack_special(parent_fd, name, entry);
        break;
    case ENTRY_OTHER:
    case ENTRY_REMOVED:
        return path_refuse(err, WB_INVALID, entry->path, "a device or socket cannot be unpacked");
    }
    return made < 0 ? entry_fail(err, entry) : 0;
}

static int lay_all(struct destination *destination, struct wb_error *err) {
    AUTO_ENTRY_READER struct entry_reader reader = { .read = input_read };
    struct entry entry;
    int more;
    while ((more = entry_read(&reader, &entry, err)) > 0)
        if (lay(destination, &reader, &entry, err) < 0)
            return -1;
    return more;
}

int files_unpack(const char *path, struct wb_error *err) {
    struct destination destination;
    if (destination_open(&destination, path) < 0)
        return path_fail(err, path);
    if (lay_all(&destination, err) == 0)
        return destination_close(&destination, err);
    struct wb_error lesser;
    (void)destination_close(&destination, &lesser);
    return -1;
}
