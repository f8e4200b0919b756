#include <sys/param.h>

#include "operation.h"
#include "wire/frame.h"

enum { RECORD_ENTRY = 1, RECORD_PIECE = 2, RECORD_END = 3 };

/* Records by hand, each with a field from the future, so that this also pins the format. */
static void put_file(struct buffer *out, const char *path, uint64_t size) {
    size_t begun = frame_begin(out, 0, RECORD_ENTRY);
    put_number(out, ENTRY_FILE, 1);
    put_string(out, path);
    put_number(out, 0644, 2);
    put_number(out, 0, 8);
    put_number(out, size, 8);
    put_string(out, "");
    put_number(out, 0, 4);
    put_string(out, "appended");
    frame_end(out, begun);
}

static void put_piece(struct buffer *out, uint64_t offset, const char *text) {
    size_t begun = frame_begin(out, 0, RECORD_PIECE);
    put_number(out, offset, 8);
    put_number(out, strlen(text), 4);
    buffer_puts(out, text);
    put_string(out, "appended");
    frame_end(out, begun);
}

static struct buffer two_pieces(uint64_t size, uint64_t first, uint64_t second) {
    struct buffer stream = { 0 };
    put_file(&stream, "a/file", size);
    put_piece(&stream, first, "ab");
    put_piece(&stream, second, "cd");
    frame_end(&stream, frame_begin(&stream, 0, RECORD_END));
    return stream;
}

static ssize_t trickle(void *source, char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    struct buffer *stream = source;
    size_t taken = MIN(MIN(size, 7), stream->size);
    memcpy(bytes, stream->data, taken);
    buffer_consume(stream, taken);
    return (ssize_t)taken;
}

/* Frees the stream. Whatever it holds, what the reader hands out must keep its promises. */
static bool is_accepted(struct buffer stream) {
    AUTO_ENTRY_READER struct entry_reader reader = { .read = trickle, .source = &stream };
    struct wb_error err;
    struct entry entry;
    struct entry_piece piece;
    int more;
    while ((more = entry_read(&reader, &entry, &err)) > 0) {
        cr_assert(*entry.path && *entry.path != '/' && entry.mode <= 07777);
        while (entry_read_piece(&reader, &piece, &err) > 0)
            cr_assert(piece.offset < entry.size && piece.size <= entry.size - piece.offset);
    }
    buffer_done(&stream);
    return more == 0;
}

Test(entry, pieces_ascend_within_their_file) {
    cr_expect(is_accepted(two_pieces(4, 0, 2)));
    cr_expect_not(is_accepted(two_pieces(3, 0, 2)));
    cr_expect_not(is_accepted(two_pieces(4, 0, 1)));
    cr_expect_not(is_accepted(two_pieces(4, 2, 0)));
    cr_expect_not(is_accepted(two_pieces(4, 0, UINT64_MAX)));
    cr_expect_not(is_accepted(two_pieces(UINT64_MAX, 0, 2)));
}

Test(entry, gaps_are_zeros_and_appended_fields_are_ignored, .init = workspace_open,
     .fini = workspace_close) {
    AUTO_BUFFER struct buffer stream = two_pieces(8, 1, 4);
    save("in", stream.data, stream.size);
    SUCCEEDS("unpack", ".");
    expect_output("tr '\\0' _ <ws/a/file", "_ab_cd__");
}

Test(entry, no_damage_makes_the_reader_break_its_promises) {
    unsigned seed = 1;
    unsigned refused = 0;
    for (int round = 0; round < 3000; round++) {
        struct buffer stream = two_pieces(4, 0, 2);
        for (int i = 0; i < 2; i++) {
            unsigned at = below(&seed, (unsigned)stream.size);
            stream.data[at] = (char)below(&seed, 256);
        }
        refused += !is_accepted(stream);
    }
    cr_expect_gt(refused, 1000);
}

Test(entry, times_before_1970_are_exact_and_far_ones_are_clamped) {
    struct timespec early = entry_time_from_ns(entry_time_to_ns((struct timespec){ -2, 5 }));
    cr_expect(early.tv_sec == -2 && early.tv_nsec == 5);
    cr_expect_eq(entry_time_to_ns((struct timespec){ .tv_sec = INT64_MAX }), INT64_MAX);
    cr_expect_eq(entry_time_to_ns((struct timespec){ .tv_sec = INT64_MIN }), INT64_MIN);
}

Test(entry, a_path_is_refused_just_past_its_limit) {
    char path[ENTRY_MAX_PATH + 2] = "";
    char clean[ENTRY_MAX_PATH + 1];
    struct wb_error err;
    memset(path, 'p', ENTRY_MAX_PATH + 1);
    cr_expect_eq(entry_clean_path(clean, path + 1, &err), 0);
    cr_expect(entry_clean_path(clean, path, &err) < 0 && err.code == WB_TOO_LARGE);
}
