/* Reading files, listings and archives out of a checkpoint. */
#include "unit/checkpoint/rig.h"

#define OUTSIDE ": is not in the checkpoint, which holds /workspace, /home/user and /tmp"

static struct saving *saved;

static void begin(void) {
    rig_begin();
    PUT(DIR, "home/user");
    put_text("home/user/first", "shared");
    PUT(DIR, "workspace");
    PUT(SYMLINK, "workspace/absolute", .target = "/home/user");
    PUT(DIR, "workspace/app", .mtime_ns = 7);
    put_text("workspace/app/a", "hello");
    PUT(HARDLINK, "workspace/app/b", .target = "workspace/app/a");
    PUT(HARDLINK, "workspace/app/c", .target = "home/user/first");
    PUT(DIR, "workspace/app/deep");
    PUT(HARDLINK, "workspace/app/deep/d", .target = "home/user/first");
    PUT(SYMLINK, "workspace/app/deep/up", .target = "../a");
    PUT(FIFO, "workspace/app/pipe");
    put_text("workspace/app.txt", "");
    PUT(SYMLINK, "workspace/dangling", .target = "nothing");
    PUT(DIR, "workspace/locked", .mode = 0600);
    put_text("workspace/locked/in", "x");
    PUT(SYMLINK, "workspace/loop", .target = "loop");
    PUT(SYMLINK, "workspace/python", .target = "/usr/bin/python3");
    PUT(SYMLINK, "workspace/short", .target = "app/deep");
    PUT(FILE, "workspace/unreadable", .mode = 0200);
    saved = must_save(NULL);
}

TestSuite(views, .init = begin, .fini = rig_end);

#define SHOWS(view, path, expected) cr_expect_str_eq(show(saved, CHECKPOINT_##view, path), expected)

static void expect_refusal(enum checkpoint_view view, const char *path, enum wb_code code,
                           const char *reason) {
    struct reading *reading = read_finish(read_begin(saved, view, path));
    AUTO_FREE char *expected = xasprintf("%s%s", path, reason);
    cr_expect_eq(reading->error.code, code, "%s", path);
    cr_expect_str_eq(reading->error.message, expected);
    cr_expect_eq(reading->output.size, 0);
}

Test(views, a_path_is_followed_as_the_kernel_would) {
    const char *ways[] = { "app/a",
                           "/workspace/app/a",
                           ".//app/./a",
                           "app/b",
                           "short/up",
                           "short/../a",
                           "/home/../workspace/app/a",
                           "/home/user/../../../workspace/app/a",
                           "/tmp/../workspace/app/a" };
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        SHOWS(GET, ways[i], "hello");
    SHOWS(GET, "absolute/first", "shared");
    SHOWS(GET, "../home/user/first", "shared");
    SHOWS(GET, "app/deep/d", "shared");
    SHOWS(GET, "app.txt", "");
}

Test(views, what_cannot_be_read_is_refused_as_a_sandbox_would) {
    expect_refusal(CHECKPOINT_GET, "nothing", WB_NOT_FOUND, ": No such file or directory");
    expect_refusal(CHECKPOINT_GET, "dangling", WB_NOT_FOUND, ": No such file or directory");
    expect_refusal(CHECKPOINT_GET, "app", WB_INVALID, ": is a folder, not a file");
    expect_refusal(CHECKPOINT_GET, "app/pipe", WB_INVALID,
                   ": is a FIFO, a socket or a device, not a file");
    expect_refusal(CHECKPOINT_GET, "app/a/", WB_INVALID, ": Not a directory");
    expect_refusal(CHECKPOINT_GET, "loop", WB_INVALID, ": Too many levels of symbolic links");
    expect_refusal(CHECKPOINT_GET, "unreadable", WB_FORBIDDEN, ": Permission denied");
    expect_refusal(CHECKPOINT_GET, "locked/in", WB_FORBIDDEN, ": Permission denied");
    expect_refusal(CHECKPOINT_LIST, "app/a", WB_INVALID, ": Not a directory");
    expect_refusal(CHECKPOINT_PACK, "locked", WB_FORBIDDEN, ": Permission denied");
}

Test(views, a_path_outside_the_volume_is_not_found_and_says_why) {
    expect_refusal(CHECKPOINT_GET, "/etc/passwd", WB_NOT_FOUND, OUTSIDE);
    expect_refusal(CHECKPOINT_GET, "python", WB_NOT_FOUND, OUTSIDE);
    expect_refusal(CHECKPOINT_LIST, "/", WB_NOT_FOUND, OUTSIDE);
    expect_refusal(CHECKPOINT_PACK, "/home", WB_NOT_FOUND, OUTSIDE);
    expect_refusal(CHECKPOINT_LIST, "/home/other", WB_NOT_FOUND, OUTSIDE);
}

Test(views, a_listing_has_one_level_and_shows_a_hard_link_as_its_file) {
    struct reading *reading = read_finish(read_begin(saved, CHECKPOINT_LIST, "app/"));
    cr_expect(!memmem(reading->output.data, reading->output.size, "hello", 5));
    const char *listing = show(saved, CHECKPOINT_LIST, "app/");
    const char *lines[] = { "f a 644 5 ", "f b 644 5 ", "f c 644 6 ", "d deep 755 0\n",
                            "p pipe 644 0\n" };
    for (size_t i = 0; i < COUNT_OF(lines); i++, listing = strchr(listing, '\n') + 1)
        cr_assert(text_starts(listing, lines[i]), "%s", listing);
    cr_expect_str_eq(listing, "");
}

Test(views, an_archive_holds_a_file_whose_first_name_lies_outside_it) {
    SHOWS(PACK, "app",
          "f a 644 5 \"hello\"\n"
          "h b 644 0 -> a\n"
          "f c 644 6 \"shared\"\n"
          "d deep 755 0\n"
          "h deep/d 644 0 -> c\n"
          "l deep/up 644 4 -> ../a\n"
          "p pipe 644 0\n");
    SHOWS(PACK, "short", "f d 644 6 \"shared\"\nl up 644 4 -> ../a\n");
}

Test(views, a_large_file_is_packed_whole_under_its_second_name) {
    put_noise("tmp/large", 1, MIB);
    PUT(DIR, "tmp/linked");
    PUT(HARDLINK, "tmp/linked/x", .target = "tmp/large");
    PUT(DIR, "tmp/plain");
    put_noise("tmp/plain/x", 1, MIB);
    saved = must_save(saved);
    SHOWS(PACK, "/tmp/linked", show(saved, CHECKPOINT_PACK, "/tmp/plain"));
}

Test(views, an_untouched_root_is_an_empty_folder) {
    SHOWS(LIST, "/tmp", "");
    saved = must_save(NULL);
    cr_expect_str_eq(saved->tree.root, "");
    SHOWS(VOLUME, NULL, "");
    SHOWS(PACK, "/workspace", "");
    expect_refusal(CHECKPOINT_GET, "a", WB_NOT_FOUND, ": No such file or directory");
}

Test(views, a_hard_link_whose_file_was_removed_reads_as_absent) {
    PUT(REMOVED, "home/user/first");
    saved = must_save(saved);
    expect_refusal(CHECKPOINT_GET, "app/c", WB_NOT_FOUND, ": No such file or directory");
    SHOWS(LIST, "short", "l up 644 4 -> ../a\n");
    SHOWS(PACK, "short", "l up 644 4 -> ../a\n");
}
