/* tar_read.c: a tar archive becomes an entry stream. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "archive/tar.h"
#include "base/memory.h"
#include "wire/entry.h"

#define TAR_BLOCK 512

struct reading {
    const struct conduit *conduit;
    struct archive *tar;
    struct entry_writer writer;
    char input[ENTRY_MAX_PIECE];
};

static la_ssize_t on_read(struct archive *tar, void *data, const void **bytes) {
    struct reading *reading = data;
    const struct conduit *conduit = reading->conduit;
    struct wb_error err;
    *bytes = reading->input;
    ssize_t got = conduit->read(conduit->data, reading->input, sizeof reading->input, &err);
    if (got < 0)
        archive_set_error(tar, EIO, "%s", err.message);
    return got;
}

static int unreadable(struct archive *tar, struct wb_error *err) {
    const char *why = archive_error_string(tar);
    return wb_fail(err, WB_INVALID, "the upload is not a whole tar (plain, gzip or zstd): %s",
                   why ? why : "it is damaged");
}

static enum entry_type type_of(struct archive_entry *member) {
    if (archive_entry_hardlink(member))
        return ENTRY_HARDLINK;
    switch (archive_entry_filetype(member)) {
    case AE_IFREG:
        return ENTRY_FILE;
    case AE_IFDIR:
        return ENTRY_DIR;
    case AE_IFLNK:
        return ENTRY_SYMLINK;
    case AE_IFIFO:
        return ENTRY_FIFO;
    default:
        return ENTRY_OTHER;
    }
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static struct entry entry_of(struct archive_entry *member) {
    enum entry_type type = type_of(member);
    struct timespec mtime = { archive_entry_mtime(member), archive_entry_mtime_nsec(member) };
    return (struct entry){
        .type = type,
        .path = or_empty(archive_entry_pathname(member)),
        .mode = archive_entry_perm(member) & ALLPERMS,
        .mtime_ns = entry_time_to_ns(mtime),
        .size = type == ENTRY_FILE ? (uint64_t)archive_entry_size(member) : 0,
        .target = or_empty(type == ENTRY_HARDLINK ? archive_entry_hardlink(member)
                                                  : archive_entry_symlink(member)),
    };
}

/* The holes of a sparse member are the gaps between its blocks, and stay so. */
static int copy_contents(struct reading *reading, const struct entry *entry, struct wb_error *err) {
    for (uint64_t end = 0;;) {
        const void *bytes;
        size_t size;
        la_int64_t offset;
        int status = archive_read_data_block(reading->tar, &bytes, &size, &offset);
        if (status != ARCHIVE_OK)
            return status == ARCHIVE_EOF ? 0 : unreadable(reading->tar, err);
        if (size == 0 || entry->type != ENTRY_FILE)
            continue;
        struct entry_piece piece = { .offset = (uint64_t)offset, .bytes = bytes, .size = size };
        if (offset < 0 || piece.offset < end || piece.offset + size > entry->size)
            return wb_fail(err, WB_INVALID, "%.300s: its map of holes is damaged", entry->path);
        end = piece.offset + size;
        if (entry_write_piece(&reading->writer, piece, err) < 0)
            return -1;
    }
}

static int copy_member(struct reading *reading, struct archive_entry *member,
                       struct wb_error *err) {
    struct entry entry = entry_of(member);
    char clean[ENTRY_MAX_PATH + 1];
    if (entry.type == ENTRY_OTHER)
        return wb_fail(err, WB_INVALID, "%.300s: a device cannot be unpacked", entry.path);
    if (entry_clean_path(clean, entry.path, err) < 0 ||
        entry_write(&reading->writer, &entry, err) < 0)
        return -1;
    return copy_contents(reading, &entry, err);
}

static int copy_members(struct reading *reading, struct wb_error *err) {
    struct archive *tar = reading->tar;
    struct archive_entry *member;
    int status;
    /* A warning is the usual word on a name that is not ASCII, which then comes as its bytes. */
    while ((status = archive_read_next_header(tar, &member)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN)
        if (copy_member(reading, member, err) < 0)
            return -1;
    if (status != ARCHIVE_EOF)
        return unreadable(tar, err);
    /* libarchive is content with an archive that just stops between two members. */
    if (archive_filter_bytes(tar, 0) - archive_read_header_position(tar) < TAR_BLOCK)
        return wb_fail(err, WB_INVALID, "the upload is not a whole tar: its end is missing");
    return entry_write_end(&reading->writer, err);
}

static int open_tar(struct reading *reading, struct wb_error *err) {
    struct archive *tar = reading->tar;
    /* Anything short of OK means that it would run a program to decompress. */
    if (!tar || archive_read_support_format_tar(tar) != ARCHIVE_OK ||
        archive_read_support_filter_gzip(tar) != ARCHIVE_OK ||
        archive_read_support_filter_zstd(tar) != ARCHIVE_OK)
        return wb_fail(err, WB_UNSUPPORTED, "this libarchive was built without gzip or zstd");
    if (archive_read_open(tar, reading, NULL, on_read, NULL) != ARCHIVE_OK)
        return unreadable(tar, err);
    return 0;
}

int tar_to_entries(const struct conduit *conduit, struct wb_error *err) {
    AUTO_FREE struct reading *reading = NEW(struct reading);
    reading->conduit = conduit;
    reading->tar = archive_read_new();
    reading->writer = (struct entry_writer){ .write = conduit->write, .sink = conduit->data };
    int result = open_tar(reading, err) < 0 ? -1 : copy_members(reading, err);
    (void)archive_read_free(reading->tar);
    entry_writer_done(&reading->writer);
    return result;
}
