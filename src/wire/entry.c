#include "wire/entry.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"
#include "wire/frame.h"

#define SECOND_NS INT64_C(1000000000)
#define MAX_RECORD (2 * ENTRY_MAX_PIECE)

enum record { RECORD_ENTRY = 1, RECORD_PIECE = 2, RECORD_END = 3 };

const struct entry entry_volume_roots[3] = {
    { .type = ENTRY_DIR, .path = "home/user", .mode = 0755, .target = "" },
    { .type = ENTRY_DIR, .path = "tmp", .mode = 01777, .target = "" },
    { .type = ENTRY_DIR, .path = "workspace", .mode = 0755, .target = "" },
};

int64_t entry_time_to_ns(struct timespec time) {
    if (time.tv_sec >= INT64_MAX / SECOND_NS)
        return INT64_MAX;
    if (time.tv_sec <= INT64_MIN / SECOND_NS)
        return INT64_MIN;
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

struct timespec entry_time_from_ns(int64_t ns) {
    struct timespec time = { .tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS };
    if (time.tv_nsec < 0) {
        time.tv_sec--;
        time.tv_nsec += SECOND_NS;
    }
    return time;
}

static int check_length(const char *path, struct wb_error *err) {
    if (strlen(path) <= ENTRY_MAX_PATH)
        return 0;
    return wb_fail(err, WB_TOO_LARGE, "%.200s...: the path is longer than %d bytes", path,
                   ENTRY_MAX_PATH);
}

int entry_clean_path(char clean[ENTRY_MAX_PATH + 1], const char *path, struct wb_error *err) {
    if (check_length(path, err) < 0)
        return -1;
    char *end = clean;
    for (const char *name = path; *name; name += strspn(name, "/")) {
        size_t length = strcspn(name, "/");
        if (length == 2 && text_starts(name, ".."))
            return wb_fail(err, WB_INVALID, "%.300s: a path in an archive may not hold \"..\"",
                           path);
        if (length > 1 || (length == 1 && *name != '.')) {
            if (end > clean)
                *end++ = '/';
            end = mempcpy(end, name, length);
        }
        name += length;
    }
    *end = '\0';
    return 0;
}

static int rank(char byte) {
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int entry_path_compare(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    return rank(*a) - rank(*b);
}

void entry_writer_done(struct entry_writer *writer) {
    buffer_done(&writer->pending);
}

/* Passes on what is pending, if that is at least `least` bytes. */
static int flush(struct entry_writer *writer, size_t least, struct wb_error *err) {
    struct buffer *pending = &writer->pending;
    if (pending->size < least)
        return 0;
    int result = writer->write(writer->sink, pending->data, pending->size, err);
    buffer_consume(pending, pending->size);
    return result;
}

int entry_write(struct entry_writer *writer, const struct entry *entry, struct wb_error *err) {
    if (check_length(entry->path, err) < 0 || check_length(entry->target, err) < 0)
        return -1;
    if (entry->xattrs_size > ENTRY_MAX_XATTRS)
        return wb_fail(err, WB_TOO_LARGE, "%.300s: its extended attributes are larger than 96KiB",
                       entry->path);
    struct buffer *out = &writer->pending;
    size_t begun = frame_begin(out, 0, RECORD_ENTRY);
    put_number(out, entry->type, 1);
    put_string(out, entry->path);
    put_number(out, entry->mode, 2);
    put_number(out, (uint64_t)entry->mtime_ns, 8);
    put_number(out, entry->size, 8);
    put_string(out, entry->target);
    put_number(out, entry->xattrs_size, 4);
    buffer_append(out, entry->xattrs, entry->xattrs_size);
    frame_end(out, begun);
    return flush(writer, ENTRY_MAX_PIECE, err);
}

int entry_write_piece(struct entry_writer *writer, struct entry_piece piece, struct wb_error *err) {
    struct buffer *out = &writer->pending;
    for (size_t done = 0; done < piece.size; done += ENTRY_MAX_PIECE) {
        size_t length = MIN(piece.size - done, ENTRY_MAX_PIECE);
        size_t begun = frame_begin(out, 0, RECORD_PIECE);
        put_number(out, piece.offset + done, 8);
        put_number(out, length, 4);
        buffer_append(out, piece.bytes + done, length);
        frame_end(out, begun);
        if (flush(writer, ENTRY_MAX_PIECE, err) < 0)
            return -1;
    }
    return 0;
}

int entry_write_end(struct entry_writer *writer, struct wb_error *err) {
    frame_end(&writer->pending, frame_begin(&writer->pending, 0, RECORD_END));
    return flush(writer, 0, err);
}

void entry_reader_done(struct entry_reader *reader) {
    buffer_done(&reader->input);
    buffer_done(&reader->xattrs);
}

static int damaged(struct wb_error *err, const char *how) {
    (void)wb_fail(err, WB_SYSTEM, "the stream of files %s", how);
    return -1;
}

/* Returns the size of the next record, which stays in the input, or -1. */
static long peek(struct entry_reader *reader, struct frame *record, struct wb_error *err) {
    struct buffer *input = &reader->input;
    long size;
    while ((size = frame_peek(input, MAX_RECORD, record)) == 0) {
        char *room = buffer_reserve(input, ENTRY_MAX_PIECE);
        ssize_t got = reader->read(reader->source, room, ENTRY_MAX_PIECE, err);
        if (got <= 0)
            return got < 0 ? -1 : damaged(err, "was cut short");
        buffer_commit(input, (size_t)got);
    }
    return size < 0 ? damaged(err, "holds an oversized record") : size;
}

int entry_read_piece(struct entry_reader *reader, struct entry_piece *piece, struct wb_error *err) {
    struct frame record;
    long size = peek(reader, &record, err);
    if (size < 0)
        return -1;
    if (record.type != RECORD_PIECE)
        return 0;
    struct reader *in = &record.payload;
    piece->offset = get_number(in, 8);
    piece->size = get_number(in, 4);
    piece->bytes = in->at;
    if (in->failed || piece->size == 0 || piece->size > in->left)
        return damaged(err, "holds a malformed piece");
    if (piece->offset < reader->offset || piece->offset > reader->size ||
        piece->size > reader->size - piece->offset)
        return damaged(err, "holds a piece that is out of place");
    reader->offset = piece->offset + piece->size;
    buffer_consume(&reader->input, (size_t)size);
    return 1;
}

/* Moves the entry's strings out of the input, which the next read overwrites. */
static int keep_names(struct entry_reader *reader, struct entry *entry, struct wb_error *err) {
    if (entry_clean_path(reader->path, entry->path, err) < 0 ||
        check_length(entry->target, err) < 0)
        return -1;
    TEXT_COPY(reader->target, entry->type == ENTRY_SYMLINK ? entry->target : "");
    if (entry->type == ENTRY_HARDLINK && entry_clean_path(reader->target, entry->target, err) < 0)
        return -1;
    entry->path = reader->path;
    entry->target = reader->target;
    if (!*entry->path && entry->type != ENTRY_DIR)
        return wb_fail(err, WB_INVALID, "an entry has no name");
    if (!*entry->target && (entry->type == ENTRY_SYMLINK || entry->type == ENTRY_HARDLINK))
        return wb_fail(err, WB_INVALID, "%.300s: the link has no target", entry->path);
    return 0;
}

static int read_record(struct entry_reader *reader, struct entry *entry, struct wb_error *err) {
    struct frame record;
    long size = peek(reader, &record, err);
    if (size < 0)
        return -1;
    if (record.type != RECORD_ENTRY)
        return record.type == RECORD_END ? 0 : damaged(err, "holds an unknown record");
    struct reader *in = &record.payload;
    entry->type = get_choice(in, reader->of_changes ? ENTRY_REMOVED : ENTRY_OTHER);
    entry->path = get_string(in);
    entry->mode = (mode_t)get_number(in, 2);
    entry->mtime_ns = (int64_t)get_number(in, 8);
    entry->size = get_number(in, 8);
    entry->target = get_string(in);
    entry->xattrs_size = in->left ? get_number(in, 4) : 0;
    if (in->failed || entry->mode > ALLPERMS || entry->size > INT64_MAX ||
        entry->xattrs_size > MIN(in->left, ENTRY_MAX_XATTRS))
        return damaged(err, "holds a malformed entry");
    buffer_consume(&reader->xattrs, reader->xattrs.size);
    buffer_append(&reader->xattrs, in->at, entry->xattrs_size);
    entry->xattrs = reader->xattrs.data;
    if (keep_names(reader, entry, err) < 0)
        return -1;
    reader->offset = 0;
    reader->size = entry->type == ENTRY_FILE ? entry->size : 0;
    buffer_consume(&reader->input, (size_t)size);
    return 1;
}

int entry_read(struct entry_reader *reader, struct entry *entry, struct wb_error *err) {
    struct entry_piece unread;
    int result;
    do
        result = entry_read_piece(reader, &unread, err);
    while (result > 0);
    if (result < 0)
        return -1;
    do
        result = read_record(reader, entry, err);
    while (result > 0 && !*entry->path);
    return result;
}
