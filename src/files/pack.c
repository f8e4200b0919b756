/* pack.c: list and pack, which describe a folder as an entry stream. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"
#include "files/walk.h"
#include "wire/entry.h"

/* A file with several names, and the one under which it was packed. */
struct linked_file {
    uint64_t identity[2]; /* its device and inode */
    char *path;
    UT_hash_handle hh;
};

struct packer {
    struct entry_writer writer;
    struct linked_file *linked;
};

static enum entry_type type_of(mode_t mode) {
    switch (mode & S_IFMT) {
    case S_IFREG:
        return ENTRY_FILE;
    case S_IFDIR:
        return ENTRY_DIR;
    case S_IFLNK:
        return ENTRY_SYMLINK;
    case S_IFIFO:
        return ENTRY_FIFO;
    default:
        return ENTRY_OTHER;
    }
}

static struct entry entry_of(const char *path, const struct stat *status) {
    return (struct entry){ .type = type_of(status->st_mode),
                           .path = path,
                           .mode = status->st_mode & ALLPERMS,
                           .mtime_ns = entry_time_to_ns(status->st_mtim),
                           .size = (uint64_t)status->st_size,
                           .target = "" };
}

/* Fails by errno, unless that says only that the file was deleted while we worked. */
static int fail_unless_gone(struct wb_error *err, const char *path) {
    return errno == ENOENT ? 0 : path_fail(err, path);
}

/* Writes an entry without contents. `name` reaches it from the working directory. */
static int describe(struct entry_writer *writer, struct entry entry, const char *name,
                    struct wb_error *err) {
    char target[ENTRY_MAX_PATH + 1];
    if (entry.type == ENTRY_SYMLINK) {
        ssize_t length = readlink(name, target, ENTRY_MAX_PATH);
        if (length < 0)
            return fail_unless_gone(err, entry.path);
        target[length] = '\0';
        entry.target = target;
    }
    return entry_write(writer, &entry, err);
}

static int list_name(struct entry_writer *writer, const char *name, struct wb_error *err) {
    struct stat status;
    if (lstat(name, &status) < 0)
        return fail_unless_gone(err, name);
    return describe(writer, entry_of(name, &status), name, err);
}

static void folder_release(DIR **folder) {
    if (*folder)
        (void)closedir(*folder);
}

int files_list(const char *path, struct wb_error *err) {
    AUTO_ENTRY_WRITER struct entry_writer writer = { .write = output_write };
    __attribute__((cleanup(folder_release))) DIR *folder = opendir(path);
    if (!folder || fchdir(dirfd(folder)) < 0)
        return path_fail(err, path);
    size_t count = 0;
    for (const struct dirent *found; (errno = 0, found = readdir(folder));) {
        if (text_equal(found->d_name, ".") || text_equal(found->d_name, ".."))
            continue;
        if (++count > ENTRY_MAX_LISTED)
            return wb_fail(err, WB_TOO_LARGE, "%.300s: has more than the %d entries of a listing",
                           path, ENTRY_MAX_LISTED);
        if (list_name(&writer, found->d_name, err) < 0)
            return -1;
    }
    return errno ? path_fail(err, path) : entry_write_end(&writer, err);
}

static void packer_done(struct packer *packer) {
    entry_writer_done(&packer->writer);
    struct linked_file *file = packer->linked;
    HASH_CLEAR(hh, packer->linked);
    for (struct linked_file *next; file; file = next) {
        next = file->hh.next;
        free(file->path);
        free(file);
    }
}

/* The path under which this file has been packed; NULL if it is met for the first time. */
static const char *earlier_path(struct packer *packer, const char *path,
                                const struct stat *status) {
    if (status->st_nlink < 2 || S_ISDIR(status->st_mode))
        return NULL;
    uint64_t identity[2] = { 0 };
    identity[0] = status->st_dev;
    identity[1] = status->st_ino;
    struct linked_file *file;
    HASH_FIND(hh, packer->linked, identity, sizeof identity, file);
    if (file)
        return file->path;
    file = NEW(struct linked_file);
    memcpy(file->identity, identity, sizeof identity);
    file->path = xstrdup(path);
    HASH_ADD(hh, packer->linked, identity, sizeof identity, file);
    return NULL;
}

/* Stops at the size that was announced, or sooner if the file has shrunk. */
static int pack_contents(struct packer *packer, const struct entry *entry, int fd,
                         struct wb_error *err) {
    char bytes[ENTRY_MAX_PIECE];
    struct entry_piece piece = { .bytes = bytes };
    for (; piece.offset < entry->size; piece.offset += piece.size) {
        ssize_t got = fd_read_all(fd, bytes, MIN(sizeof bytes, entry->size - piece.offset));
        if (got <= 0)
            return got < 0 ? path_fail(err, entry->path) : 0;
        piece.size = (size_t)got;
        if (entry_write_piece(&packer->writer, piece, err) < 0)
            return -1;
    }
    return 0;
}

static int pack_node(const FTSENT *node, void *data, struct wb_error *err) {
    struct packer *packer = data;
    struct stat status = *node->fts_statp;
    /* A socket means nothing without the process that listens on it. */
    if (node->fts_level == FTS_ROOTLEVEL || node->fts_info == FTS_DP || S_ISSOCK(status.st_mode))
        return 0;
    const char *path = node->fts_path + strlen("./");

    /* The walk saw this name a while ago. What counts is the file that it opens now. */
    AUTO_FD int fd = -1;
    if (S_ISREG(status.st_mode)) {
        fd = open(node->fts_accpath, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
            return fail_unless_gone(err, path);
    }
    struct entry entry = entry_of(path, &status);
    if (entry.type == ENTRY_OTHER)
        return path_refuse(err, WB_INVALID, path, "a device cannot be put in an archive");
    const char *earlier = earlier_path(packer, path, &status);
    if (earlier) {
        entry.type = ENTRY_HARDLINK;
        entry.target = earlier;
    }
    if (describe(&packer->writer, entry, node->fts_accpath, err) < 0)
        return -1;
    return entry.type == ENTRY_FILE ? pack_contents(packer, &entry, fd, err) : 0;
}

int files_pack(const char *path, struct wb_error *err) {
    if (chdir(path) < 0)
        return path_fail(err, path);
    __attribute__((cleanup(packer_done))) struct packer packer = { .writer.write = output_write };
    return walk(".", 0, pack_node, &packer, err) < 0 ? -1 : entry_write_end(&packer.writer, err);
}
