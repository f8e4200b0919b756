/* Streams that no honest agent sends, and the largest that one may. */
#include "unit/checkpoint/rig.h"

static struct saving *parent;

static void begin(void) {
    rig_begin();
    PUT(DIR, "tmp/folder");
    PUT(DIR, "tmp/folder/inner");
    PUT(SYMLINK, "tmp/link", .target = "/etc");
    parent = must_save(NULL);
}

TestSuite(hostile, .init = begin, .fini = rig_end);

static void refused(const char *why) {
    const struct wb_error *error = &try_save(parent)->error;
    cr_expect(error->code == WB_INVALID && strstr(error->message, why), "%s, not \"%s\"", why,
              error->message);
}

Test(hostile, changes_must_ascend) {
    PUT(FIFO, "tmp/b");
    PUT(FIFO, "tmp/a");
    refused("/tmp/a is out of order");
    PUT(FIFO, "tmp/a");
    PUT(FIFO, "tmp/a");
    refused("out of order");
    PUT(REMOVED, "tmp/a");
    PUT(REMOVED, "tmp/a");
    refused("out of order");
}

Test(hostile, changes_must_lie_in_the_volume) {
    const char *paths[] = { "etc/passwd", "home", "home/username", "tmpx", "workspace2/a" };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        PUT(DIR, paths[i]);
        refused("is outside the volume");
    }
    PUT(FIFO, "tmp/../etc/x");
    refused("may not hold \"..\"");
    PUT(SYMLINK, "workspace", .target = "/");
    refused("must be a folder");
}

Test(hostile, an_entry_must_be_in_a_folder) {
    PUT(FIFO, "tmp/link/passwd");
    refused("is not in a folder");
    PUT(FIFO, "tmp/absent/x");
    refused("is not in a folder");
    PUT(SYMLINK, "tmp/folder", .target = "/etc");
    PUT(FIFO, "tmp/folder/passwd");
    refused("is not in a folder");
    PUT(REMOVED, "tmp/folder");
    PUT(DIR, "tmp/folder");
    PUT(FIFO, "tmp/folder/a");
    PUT(FIFO, "tmp/folder/inner/x");
    refused("/tmp/folder/inner/x is not in a folder");
}

Test(hostile, an_entry_must_be_one_that_can_be_restored) {
    PUT(OTHER, "tmp/socket");
    refused("is a socket or a device");
    PUT(HARDLINK, "tmp/a", .target = "tmp/b");
    refused("is a hard link to no earlier path");
    PUT(HARDLINK, "tmp/a", .target = "etc/shadow");
    refused("is a hard link to no earlier path");
    AUTO_FREE char *path = xasprintf("tmp/%0256d", 0);
    PUT(FIFO, path);
    refused("has too long a name");
}

Test(hostile, a_stream_that_is_cut_short_or_garbled_is_refused_or_reads_back) {
    put_text("tmp/a", "some bytes");
    PUT(HARDLINK, "tmp/b", .target = "tmp/a");
    PUT(REMOVED, "tmp/folder");
    AUTO_BUFFER struct buffer stream = take_changes();
    for (size_t at = 0; at < stream.size; at++) {
        struct saving *cut = save_begin(parent);
        save_feed(cut, stream.data, at);
        cr_assert(strstr(save_finish(cut)->error.message, "cut short"), "at %zu", at);

        struct saving *garbled = save_begin(parent);
        stream.data[at] ^= 1;
        save_feed(garbled, stream.data, stream.size);
        stream.data[at] ^= 1;
        if (save_finish(garbled)->error.code == WB_OK)
            cr_assert_eq(read_finish(read_begin(garbled, CHECKPOINT_VOLUME, NULL))->error.code,
                         WB_OK);
    }
}

Test(hostile, the_longest_paths_and_the_largest_attributes_read_back) {
    AUTO_FREE char *xattrs = noise(1, ENTRY_MAX_XATTRS);
    char path[ENTRY_MAX_PATH + 1] = "tmp";
    AUTO_BUFFER struct buffer expected = { 0 };
    for (size_t length = 3; length + 2 < ENTRY_MAX_PATH; length += 2) {
        memcpy(path + length, "/d", 3);
        PUT(DIR, path, .xattrs = xattrs, .xattrs_size = length % 200 < 6 ? ENTRY_MAX_XATTRS : 0);
    }
    memcpy(path + ENTRY_MAX_PATH - 2, "/f", 3);
    put_noise(path, 2, 3 * MIB);
    AUTO_BUFFER struct buffer stream = take_changes();
    struct saving *saved = save_begin(NULL);
    save_feed(saved, stream.data, stream.size);
    tell(&expected, &stream);
    cr_expect(text_equal(show(save_finish(saved), CHECKPOINT_VOLUME, NULL), expected.data));
}

Test(hostile, sizes_that_no_disk_has_cost_nothing_and_do_not_wrap) {
    const char *paths[] = { "tmp/a", "tmp/b", "tmp/c" };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        PUT(FILE, paths[i], .size = INT64_MAX);
        put_piece(INT64_MAX - 1, "x", 1);
    }
    struct saving *saved = must_save(NULL);
    cr_expect_eq(saved->tree.bytes, INT64_MAX);
    struct reading *reading = read_finish(read_begin(saved, CHECKPOINT_VOLUME, NULL));
    cr_expect(reading->error.code == WB_OK && reading->output.size < KIB);
}
