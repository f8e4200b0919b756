#include "image/tape.h"

#include <errno.h>

#include "base/memory.h"
#include "image/bounds.h"

#define NO_HEADER_LIMIT UINT64_MAX

/* libarchive holds a whole map of holes in memory, so a header is cut off past its budget. */
static la_ssize_t on_read(struct archive *archive, void *data, const void **bytes) {
    struct tape *tape = data;
    if (tape->header_budget == 0)
        wb_fail(&tape->failure, WB_TOO_LARGE, "an entry's header is larger than %s",
                unit_format(WB_UNIT_BYTES, LAYER_MAX_HEADER).text);
    ssize_t got = tape->failure.code ? -1 : tape->input->read(tape->input, bytes, &tape->failure);
    if (got < 0)
        archive_set_error(archive, EIO, "its input failed");
    else if (tape->header_budget != NO_HEADER_LIMIT)
        tape->header_budget -=
            (uint64_t)got < tape->header_budget ? (uint64_t)got : tape->header_budget;
    return got;
}

static la_int64_t on_skip(struct archive *archive, void *data, la_int64_t size) {
    (void)archive;
    struct flow *input = ((struct tape *)data)->input;
    return input->skip ? input->skip(input, size) : 0;
}

static int fail(const struct tape *tape, struct wb_error *err) {
    if (!tape->failure.code)
        return wb_fail(err, WB_INVALID, "it is corrupt, or not a tar (plain, gzip or zstd): %s",
                       archive_error_string(tape->archive) ?: "it ends early");
    *err = tape->failure;
    return -1;
}

static ssize_t read_contents(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct tape *tape = CONTAINER_OF(flow, struct tape, contents);
    if (archive_format(tape->archive) == ARCHIVE_FORMAT_EMPTY)
        return 0;
    *bytes = tape->piece = tape->piece ?: xrealloc(NULL, FLOW_PIECE);
    ssize_t got = archive_read_data(tape->archive, tape->piece, FLOW_PIECE);
    return got < 0 ? fail(tape, err) : got;
}

/* Anything short of OK means that it would run a program to decompress. */
static bool supports(struct archive *archive, enum tape_kind kind) {
    int (*format)(struct archive *) =
        kind == TAPE_PACKED ? archive_read_support_format_raw : archive_read_support_format_tar;
    return format(archive) == ARCHIVE_OK &&
           archive_read_support_format_empty(archive) == ARCHIVE_OK &&
           (kind == TAPE_TAR || (archive_read_support_filter_gzip(archive) == ARCHIVE_OK &&
                                 archive_read_support_filter_zstd(archive) == ARCHIVE_OK));
}

int tape_open(struct tape *tape, enum tape_kind kind, struct flow *input, struct wb_error *err) {
    *tape = (struct tape){ .contents.read = read_contents,
                           .archive = archive_read_new(),
                           .input = input,
                           .header_budget = NO_HEADER_LIMIT };
    if (!tape->archive || !supports(tape->archive, kind))
        return wb_fail(err, WB_UNSUPPORTED, "this libarchive was built without gzip or zstd");
    if (archive_read_open2(tape->archive, tape, NULL, on_read, on_skip, NULL) != ARCHIVE_OK)
        return fail(tape, err);
    return 0;
}

void tape_done(struct tape *tape) {
    (void)archive_read_free(tape->archive);
    free(tape->piece);
    *tape = (struct tape){ 0 };
}

/* A warning is the usual word on a name that is not ASCII, which then comes as its bytes. */
int tape_next(struct tape *tape, struct archive_entry **entry, struct wb_error *err) {
    if (archive_file_count(tape->archive) > 0 && archive_read_data_skip(tape->archive) < 0)
        return fail(tape, err);
    tape->header_budget = LAYER_MAX_HEADER;
    int status = archive_read_next_header(tape->archive, entry);
    tape->header_budget = NO_HEADER_LIMIT;
    if (tape->failure.code || (status < 0 && status != ARCHIVE_WARN))
        return fail(tape, err);
    return status != ARCHIVE_EOF;
}

int tape_block(struct tape *tape, const void **bytes, size_t *size, off_t *offset,
               struct wb_error *err) {
    la_int64_t at = 0;
    int status = archive_read_data_block(tape->archive, bytes, size, &at);
    *offset = at;
    return status < 0 ? fail(tape, err) : status == ARCHIVE_OK;
}

static la_ssize_t on_write(struct archive *archive, void *data, const void *bytes, size_t size) {
    (void)archive;
    struct recorder *recorder = data;
    if (recorder->stopped)
        return -1;
    buffer_append(&recorder->out, bytes, size);
    return (la_ssize_t)size;
}

void recorder_init(struct recorder *recorder) {
    *recorder = (struct recorder){ .archive = archive_write_new() };
    if (!recorder->archive || archive_write_set_format_gnutar(recorder->archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(recorder->archive, 0) != ARCHIVE_OK ||
        archive_write_open(recorder->archive, recorder, NULL, on_write, NULL) != ARCHIVE_OK)
        abort(); /* for want of memory */
}

void recorder_done(struct recorder *recorder) {
    recorder->stopped = true;
    (void)archive_write_free(recorder->archive);
    buffer_done(&recorder->out);
}
