#include "image/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/purge.h"
#include "base/text.h"
#include "image/bounds.h"
#include "image/plot.h"
#include "image/tape.h"

#define WHITEOUT ".wh."
#define RESERVED WHITEOUT WHITEOUT /* aufs's own files, which old layers have */
#define OPAQUE RESERVED ".opq"
#define SMALLEST_HOLE 4096

struct unpacking {
    struct plot *plot;
    struct tape *tape;
    struct archive_entry *entry;
    const struct spot *spot;
    struct look look;
};

static struct look look_of(struct archive_entry *entry) {
    long nanoseconds = archive_entry_mtime_nsec(entry);
    return (struct look){
        .mode = archive_entry_mode(entry),
        .uid = archive_entry_uid(entry),
        .gid = archive_entry_gid(entry),
        .mtime = { archive_entry_mtime(entry),
                   nanoseconds >= 0 && nanoseconds <= 999999999 ? nanoseconds : 0 },
    };
}

static int make_way(const struct spot *spot, struct wb_error *err) {
    if (purge_tree(spot->parent, spot->name, NEVER) < 0)
        return disk_fail(err, "replace an earlier entry");
    return 0;
}

/* Docker spells out the zeros of a sparse file. */
static bool is_hole(const char *bytes, size_t size) {
    return size >= SMALLEST_HOLE && !*bytes && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static int write_contents(struct unpacking *unpacking, int fd, off_t size, struct wb_error *err) {
    const void *bytes;
    size_t length;
    off_t offset, end = 0;
    int more;
    while ((more = tape_block(unpacking->tape, &bytes, &length, &offset, err)) > 0) {
        if (length == 0 || is_hole(bytes, length))
            continue;
        if (offset < end || offset > size - (off_t)length)
            return wb_fail(err, WB_INVALID, "its map of holes is damaged");
        /* A few bytes after a hole take a whole block. */
        if ((offset > end && disk_spend(&unpacking->plot->disk, SMALLEST_HOLE, err) < 0) ||
            disk_write(&unpacking->plot->disk, fd, bytes, length, offset, err) < 0)
            return -1;
        end = offset + (off_t)length;
    }
    return more == 0 && end < size && ftruncate(fd, size) < 0 ? disk_fail(err, "write") : more;
}

static int make_file(struct unpacking *unpacking, struct wb_error *err) {
    const struct spot *spot = unpacking->spot;
    off_t size = archive_entry_size(unpacking->entry);
    if ((uint64_t)size > LAYER_MAX_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "it is larger than %s",
                       unit_format(WB_UNIT_BYTES, LAYER_MAX_BYTES).text);
    AUTO_FD int fd =
        openat(spot->parent, spot->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return disk_fail(err, "make it");
    if (write_contents(unpacking, fd, size, err) < 0)
        return -1;
    return plot_dress(unpacking->plot, spot, fd, &unpacking->look, err);
}

static int make_special(struct unpacking *unpacking, struct wb_error *err) {
    const struct spot *spot = unpacking->spot;
    const char *target = archive_entry_symlink(unpacking->entry) ?: "";
    if ((S_ISLNK(unpacking->look.mode) ? symlinkat(target, spot->parent, spot->name)
                                       : mkfifoat(spot->parent, spot->name, 0600)) < 0)
        return disk_fail(err, "make it");
    return plot_dress(unpacking->plot, spot, -1, &unpacking->look, err);
}

static bool is_there(const struct spot *spot, const char *name, struct stat *status) {
    return fstatat(spot->parent, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static int make_hard_link(struct unpacking *unpacking, const char *path, struct wb_error *err) {
    const struct spot *spot = unpacking->spot;
    AUTO_SPOT struct spot target;
    struct stat wanted, present;
    if (plot_find(unpacking->plot, path, &target, err) < 0)
        return wb_explain(err, "it links to %.100s", path);
    if (!is_there(&target, target.name, &wanted) || S_ISDIR(wanted.st_mode) ||
        S_ISCHR(wanted.st_mode))
        return wb_fail(err, WB_INVALID, "it links to %.100s, which is no file of this layer", path);
    if (is_there(spot, spot->name, &present) && present.st_ino == wanted.st_ino)
        return 0;
    if (make_way(spot, err) < 0)
        return -1;
    if (linkat(target.parent, target.name, spot->parent, spot->name, 0) < 0)
        return disk_fail(err, "link it");
    return 0;
}

/* A whiteout hides only what lower layers have, wherever it stands in the tar. */
static int make_whiteout(const struct spot *spot, struct wb_error *err) {
    const char *hidden = spot->name + strlen(WHITEOUT);
    struct stat status;
    if (text_equal(spot->name, OPAQUE))
        return plot_make_opaque(spot->parent, ".", err);
    if (!*hidden || text_equal(hidden, ".") || text_equal(hidden, ".."))
        return wb_fail(err, WB_INVALID, "it is a whiteout of no name");
    if (is_there(spot, hidden, &status))
        return S_ISDIR(status.st_mode) ? plot_make_opaque(spot->parent, hidden, err) : 0;
    return mknodat(spot->parent, hidden, S_IFCHR, 0) < 0 ? disk_fail(err, "make a whiteout") : 0;
}

static int make_entry(struct unpacking *unpacking, struct wb_error *err) {
    const struct spot *spot = unpacking->spot;
    const char *link = archive_entry_hardlink(unpacking->entry);
    mode_t mode = unpacking->look.mode;
    if (!*spot->name)
        return S_ISDIR(mode) ? 0 : wb_fail(err, WB_INVALID, "the root must be a folder");
    if (text_starts(spot->name, WHITEOUT))
        return make_whiteout(spot, err);
    if (link)
        return make_hard_link(unpacking, link, err);
    if (S_ISDIR(mode))
        return plot_make_folder(unpacking->plot, spot->parent, spot->name, &unpacking->look, err);
    if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode))
        return 0; /* a device */
    if (make_way(spot, err) < 0)
        return -1;
    return S_ISREG(mode) ? make_file(unpacking, err) : make_special(unpacking, err);
}

static bool is_reserved(const char *path) {
    const char *part = text_starts(path, RESERVED) ? path : strstr(path, "/" RESERVED);
    return part && !text_equal(part + (*part == '/'), OPAQUE);
}

static int unpack_entry(struct plot *plot, struct tape *tape, struct archive_entry *entry,
                        struct wb_error *err) {
    const char *path = archive_entry_pathname(entry) ?: "";
    if (is_reserved(path))
        return 0;
    AUTO_SPOT struct spot spot;
    struct unpacking unpacking = { plot, tape, entry, &spot, look_of(entry) };
    if (plot_prepare(plot, path, &spot, err) < 0 || make_entry(&unpacking, err) < 0)
        return wb_explain(err, "%.150s", path);
    return 0;
}

int layer_unpack(struct flow *tar, int top, uid_t first_id, const struct wb_fetch *fetch,
                 struct wb_error *err) {
    AUTO_PLOT struct plot plot = { .disk.fd = top, .first_id = first_id, .fetch = fetch };
    AUTO_TAPE struct tape tape;
    struct archive_entry *entry;
    int more = tape_open(&tape, TAPE_TAR, tar, err);
    while (more >= 0 && (more = tape_next(&tape, &entry, err)) > 0)
        more = unpack_entry(&plot, &tape, entry, err);
    return more < 0 ? -1 : plot_finish(&plot, err);
}
