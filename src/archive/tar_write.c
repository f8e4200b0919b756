/* tar_write.c: an entry stream becomes a pax archive. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

#include "archive/tar.h"
#include "wire/entry.h"

#define TAR_BLOCK 512

struct writing {
    const struct conduit *conduit;
    struct archive *tar;
    struct archive_entry *member;
    struct entry_reader reader;
    uint64_t owed;  /* what the current member's header has promised and is still to come */
    bool begun;     /* there has been output */
    bool abandoned; /* there must be no more */
};

static la_ssize_t on_write(struct archive *tar, void *data, const void *bytes, size_t size) {
    struct writing *writing = data;
    struct wb_error err = { .message = "abandoned" };
    if (writing->abandoned ||
        writing->conduit->write(writing->conduit->data, bytes, size, &err) < 0) {
        archive_set_error(tar, EIO, "%s", err.message);
        return -1;
    }
    writing->begun = true;
    return (la_ssize_t)size;
}

static int unwritable(struct archive *tar, struct wb_error *err) {
    const char *why = archive_error_string(tar);
    return wb_fail(err, WB_SYSTEM, "write the tar: %s", why ? why : "libarchive gave no reason");
}

static int write_header(struct writing *writing, const struct entry *entry, struct wb_error *err) {
    static const unsigned file_types[] = { [ENTRY_FILE] = AE_IFREG,
                                           [ENTRY_DIR] = AE_IFDIR,
                                           [ENTRY_SYMLINK] = AE_IFLNK,
                                           [ENTRY_HARDLINK] = AE_IFREG,
                                           [ENTRY_FIFO] = AE_IFIFO };
    if (entry->type == ENTRY_OTHER)
        return wb_fail(err, WB_INVALID, "%.300s: a device or socket cannot be put in an archive",
                       entry->path);
    struct archive_entry *member = archive_entry_clear(writing->member);
    struct timespec mtime = entry_time_from_ns(entry->mtime_ns);
    writing->owed = entry->type == ENTRY_FILE ? entry->size : 0;
    archive_entry_copy_pathname(member, entry->path);
    archive_entry_set_filetype(member, file_types[entry->type]);
    archive_entry_set_perm(member, entry->mode);
    archive_entry_set_mtime(member, mtime.tv_sec, mtime.tv_nsec);
    archive_entry_set_size(member, (la_int64_t)writing->owed);
    if (entry->type == ENTRY_SYMLINK)
        archive_entry_copy_symlink(member, entry->target);
    if (entry->type == ENTRY_HARDLINK)
        archive_entry_copy_hardlink(member, entry->target);
    /* A warning says that a name is not UTF-8, and was stored as its bytes. */
    if (archive_write_header(writing->tar, member) < ARCHIVE_WARN)
        return unwritable(writing->tar, err);
    return 0;
}

static int write_bytes(struct writing *writing, const void *bytes, size_t size,
                       struct wb_error *err) {
    writing->owed -= size;
    return archive_write_data(writing->tar, bytes, size) < 0 ? unwritable(writing->tar, err) : 0;
}

static int write_zeros(struct writing *writing, uint64_t count, struct wb_error *err) {
    static const char zeros[16 * 1024];
    for (uint64_t done = 0; done < count; done += sizeof zeros)
        if (write_bytes(writing, zeros, MIN(count - done, sizeof zeros), err) < 0)
            return -1;
    return 0;
}

static int write_contents(struct writing *writing, struct wb_error *err) {
    uint64_t size = writing->owed;
    struct entry_piece piece;
    int more;
    while ((more = entry_read_piece(&writing->reader, &piece, err)) > 0)
        if (write_zeros(writing, piece.offset - (size - writing->owed), err) < 0 ||
            write_bytes(writing, piece.bytes, piece.size, err) < 0)
            return -1;
    return more < 0 ? -1 : write_zeros(writing, writing->owed, err);
}

static int write_members(struct writing *writing, struct wb_error *err) {
    struct archive *tar = writing->tar;
    if (archive_write_set_format_pax(tar) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(tar, 0) != ARCHIVE_OK ||
        archive_write_open(tar, writing, NULL, on_write, NULL) != ARCHIVE_OK)
        return unwritable(tar, err);
    struct entry entry;
    int more;
    while ((more = entry_read(&writing->reader, &entry, err)) > 0)
        if (write_header(writing, &entry, err) < 0 || write_contents(writing, err) < 0)
            return -1;
    if (more < 0)
        return -1;
    return archive_write_close(tar) == ARCHIVE_OK ? 0 : unwritable(tar, err);
}

/* tar notices an archive that stops inside a member, but not one that stops after it. So that one
 * gets a last block which is neither a header nor the end mark. */
static void abandon(struct writing *writing) {
    static const char spoiler[TAR_BLOCK] = "This archive is incomplete.";
    if (writing->begun && writing->owed == 0 &&
        archive_write_finish_entry(writing->tar) == ARCHIVE_OK)
        (void)on_write(writing->tar, writing, spoiler, sizeof spoiler);
    writing->abandoned = true;
    (void)archive_write_close(writing->tar);
}

int entries_to_tar(const struct conduit *conduit, struct wb_error *err) {
    struct writing writing = { .conduit = conduit,
                               .tar = archive_write_new(),
                               .member = archive_entry_new(),
                               .reader = { .read = conduit->read, .source = conduit->data } };
    if (!writing.tar || !writing.member)
        abort(); /* out of memory */
    int result = write_members(&writing, err);
    if (result < 0)
        abandon(&writing);
    (void)archive_write_free(writing.tar);
    archive_entry_free(writing.member);
    entry_reader_done(&writing.reader);
    return result;
}
