/* entry.h: a tree of files as a stream of records, each a frame on channel 0.
 *
 *     entry   type (1), path, mode (2), mtime_ns (8), size (8), target, length (4), xattrs
 *     piece   offset (8), length (4), bytes; belongs to the file before it
 *     end     nothing; a stream without it was cut short
 *
 * A file's pieces ascend, do not overlap and lie within its size. What they leave out is zeros, so
 * a hole costs nothing, and a file that changes size while it is read cannot derail the stream.
 * Fields are only ever appended to a record, and a reader ignores what follows those it knows.
 *
 * A stream of changes says how a volume differs from an earlier state. Its paths are absolute less
 * the first slash, lie at or beneath one of entry_volume_roots, and ascend by entry_path_compare.
 *
 * - A folder's entry sets its own attributes, and leaves what is in it.
 * - Any other entry replaces whatever had that path, with all beneath it. A file comes whole.
 * - ENTRY_REMOVED takes away its path and all beneath, if there is any. It alone may be followed by
 *   an entry of the same path. So a stream that starts anew removes each root and then lists it.
 * - Of the names of one inode the first is the real entry, and the rest are hard links to it. If
 *   anything about one of them changes, all of them are in the stream.
 *
 * A whole volume is the same with no removals. A root that it does not list is untouched. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include <warmbox/error.h>

#include "base/buffer.h"

#define ENTRY_MAX_PATH 4095 /* for a target too */
#define ENTRY_MAX_PIECE ((size_t)64 * 1024)
#define ENTRY_MAX_XATTRS ((size_t)96 * 1024) /* of one entry, as encoded */
#define ENTRY_MAX_LISTED 100000              /* in the listing of one folder */

/* The numbers cross the wire: only append. */
enum entry_type {
    ENTRY_FILE,
    ENTRY_DIR,
    ENTRY_SYMLINK,
    ENTRY_HARDLINK,
    ENTRY_FIFO,
    ENTRY_OTHER,   /* a socket or a device, which can be listed but not copied */
    ENTRY_REMOVED, /* only in a stream of changes */
};

struct entry {
    enum entry_type type;
    const char *path; /* bytes, relative to the tree's root */
    mode_t mode;      /* the bits of 07777 */
    int64_t mtime_ns;
    uint64_t size;
    const char *target; /* a symlink's text, or the earlier path that a hard link shares; or "" */
    const char *xattrs; /* by name, each as: the name and a NUL, a length (4), the value */
    size_t xattrs_size;
};

/* "home/user", "tmp" and "workspace", with the modes that they have when untouched. */
extern const struct entry entry_volume_roots[3];

struct entry_piece {
    uint64_t offset;
    const char *bytes;
    size_t size;
};

/* A time outside the years 1678 to 2262 becomes the nearest one inside. */
int64_t entry_time_to_ns(struct timespec time);
struct timespec entry_time_from_ns(int64_t ns);

/* Spells `path` without "." and needless slashes, so the root is "". Refuses "..". */
int entry_clean_path(char clean[ENTRY_MAX_PATH + 1], const char *path, struct wb_error *err);

/* As strcmp, but a slash is the lowest byte: a folder is followed at once by all that is in it. */
int entry_path_compare(const char *a, const char *b);

/* Set the first two fields and zero the rest. */
struct entry_writer {
    int (*write)(void *sink, const char *bytes, size_t size, struct wb_error *err);
    void *sink;
    struct buffer pending;
};

void entry_writer_done(struct entry_writer *writer);
#define AUTO_ENTRY_WRITER __attribute__((cleanup(entry_writer_done)))

int entry_write(struct entry_writer *writer, const struct entry *entry, struct wb_error *err);
/* Takes a piece of any size. */
int entry_write_piece(struct entry_writer *writer, struct entry_piece piece, struct wb_error *err);
int entry_write_end(struct entry_writer *writer, struct wb_error *err);

/* Trusts nothing that it reads, and needs a fixed amount of memory. Set the first two fields and
 * zero the rest. `read` gives up to `size` bytes, and 0 once there are no more. */
struct entry_reader {
    ssize_t (*read)(void *source, char *bytes, size_t size, struct wb_error *err);
    void *source;
    struct buffer input, xattrs;
    bool of_changes;       /* the caller sets this too, to allow ENTRY_REMOVED */
    uint64_t offset, size; /* what the current file's pieces may still cover */
    char path[ENTRY_MAX_PATH + 1], target[ENTRY_MAX_PATH + 1];
};

void entry_reader_done(struct entry_reader *reader);
#define AUTO_ENTRY_READER __attribute__((cleanup(entry_reader_done)))

/* Returns 1 with an entry, 0 at the end record, or -1. Unread pieces and the root's own entry are
 * skipped. The path, and a hard link's target, are clean. They last until the next entry is read.
 */
int entry_read(struct entry_reader *reader, struct entry *entry, struct wb_error *err);
/* Returns 1 with a piece, which lasts until the next call; 0 once the file is whole; or -1. */
int entry_read_piece(struct entry_reader *reader, struct entry_piece *piece, struct wb_error *err);
