#include <fcntl.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "image/bounds.h"
#include "unit/image/fixture.h"

IMAGE_SUITE(unpack);

static struct stat in_first(const char *path) {
    return status_at(in_layer(0, path));
}

/* What a sandbox would see. */
static const char *list_merged(void) {
    AUTO_BUFFER struct buffer options = { 0 };
    buffer_puts(&options, "userxattr,lowerdir=empty");
    for (size_t i = layer_count(); i-- > 0;)
        buffer_printf(&options, ":%s", in_layer(i, "."));
    shell("mkdir -p empty merged");
    cr_assert_eq(mount("overlay", "merged", "overlay", MS_RDONLY, options.data), 0);
    const char *listing = shell("cd merged; find * | LC_ALL=C sort | xargs");
    cr_assert_eq(umount("merged"), 0);
    return listing;
}

Test(unpack, modes_times_and_links_are_kept) {
    TEST_LAYER(image, { "d/", .mode = 0751 }, { "d/f", .text = "x", .mode = 0604 },
               { "d/hard", .hardlink = "d/f" }, { "d/soft", .symlink = "/no/where" },
               { "d/pipe", .type = S_IFIFO, .mode = 0666 },
               { "/implied/\xc3\xa9\xff", .text = "y" });
    umask(077);
    must_fetch_image();
    cr_expect(in_first("d").st_mode == (S_IFDIR | 0751) && in_first("d").st_mtime == TEST_MTIME);
    cr_expect(in_first("d/f").st_mode == (S_IFREG | 0604) &&
              in_first("d/f").st_mtime == TEST_MTIME);
    cr_expect_eq(in_first("d/hard").st_ino, in_first("d/f").st_ino);
    cr_expect_eq(in_first("d/soft").st_mtime, TEST_MTIME);
    cr_expect_str_eq(shell("readlink %s", in_layer(0, "d/soft")), "/no/where\n");
    cr_expect_eq(in_first("d/pipe").st_mode, S_IFIFO | 0666);
    cr_expect(in_first("implied").st_mode == (S_IFDIR | 0755) &&
              in_first(".").st_mode == (S_IFDIR | 0755));
    cr_expect_str_eq(text_at(in_layer(0, "implied/\xc3\xa9\xff")), "y");
}

Test(unpack, holes_take_no_room_even_when_they_are_spelt_out) {
    shell("truncate -s 4M zeros");
    TEST_LAYER(image, { "sparse", .text = "x", .hole = 2 * MIB }, { "zeros", .source = "zeros" });
    must_fetch_image();
    cr_expect(in_first("sparse").st_size == 4 * MIB + 1 && in_first("sparse").st_blocks < 100);
    cr_expect_eq(text_at(in_layer(0, "sparse"))[2 * MIB], 'x');
    cr_expect(in_first("zeros").st_size == 4 * MIB && in_first("zeros").st_blocks < 100);
}

Test(unpack, a_later_entry_replaces_an_earlier_one) {
    TEST_LAYER(image, { "a", .text = "old" }, { "kept", .hardlink = "a" }, { "a", .text = "new" },
               { .path = "b/deep/f" }, { "b", .text = "file" }, { .path = "c" }, { .path = "c/" },
               { "d/", .mode = 0700 }, { .path = "d/f" }, { "d/", .mode = 0711 },
               { "self", .text = "me" }, { "self", .hardlink = "self" });
    must_fetch_image();
    cr_expect_str_eq(text_at(in_layer(0, "a")), "new");
    cr_expect_str_eq(text_at(in_layer(0, "kept")), "old");
    cr_expect_str_eq(text_at(in_layer(0, "b")), "file");
    cr_expect_str_eq(text_at(in_layer(0, "self")), "me");
    cr_expect(S_ISDIR(in_first("c").st_mode));
    cr_expect(in_first("d").st_mode == (S_IFDIR | 0711) && exists(in_layer(0, "d/f")));
}

Test(unpack, whiteouts_hide_what_is_below_and_nothing_of_their_own_layer) {
    enter_private_mounts();
    TEST_LAYER(image, { .path = "gone" }, { .path = "kept" }, { .path = "opaque/old" },
               { .path = "first/old" }, { .path = "last/old" }, { .path = "own" });
    TEST_LAYER(image, { .path = ".wh.gone" }, { .path = "opaque/new" },
               { .path = "opaque/.wh..wh..opq" }, { .path = ".wh.first" }, { .path = "first/new" },
               { .path = "last/new" }, { .path = ".wh.last" }, { .path = "own" },
               { .path = ".wh.own" }, { .path = ".wh..wh.plnk/1" });
    must_fetch_image();
    cr_expect_str_eq(list_merged(), "first first/new kept last last/new opaque opaque/new own\n");
    TEST_LAYER(image, { .path = "./.wh..wh..opq" }, { .path = "alone" });
    must_fetch_image();
    cr_expect_str_eq(list_merged(), "alone\n");
}

Test(unpack, devices_and_attributes_are_dropped) {
    TEST_LAYER(image, { "null", .type = S_IFCHR }, { "disk", .type = S_IFBLK },
               { "d/", .xattr = "user.overlay.opaque" }, { "f", .xattr = "user.overlay.redirect" });
    must_fetch_image();
    cr_expect(!exists(in_layer(0, "null")) && !exists(in_layer(0, "disk")));
    cr_expect_lt(getxattr(in_layer(0, "d"), "user.overlay.opaque", NULL, 0), 0);
    cr_expect_lt(getxattr(in_layer(0, "f"), "user.overlay.redirect", NULL, 0), 0);
}

/* Only root can give files away. */
Test(unpack, set_id_bits_are_kept_only_where_owners_are_shifted) {
    TEST_LAYER(image, { "su", .mode = 06755 }, { "home/", .uid = 1000, .gid = 50 },
               { "link", .symlink = "su", .uid = 7 }, { "far", .uid = 2000000 });
    must_fetch_image();
    cr_expect(in_first("su").st_mode == (S_IFREG | 0755) && in_first("home").st_uid == geteuid());
    if (geteuid() != 0)
        return;
    cache.first_id = FIRST_ID;
    must_fetch_image();
    cr_expect(in_first("su").st_mode == (S_IFREG | 06755) && in_first("su").st_uid == FIRST_ID);
    cr_expect(in_first("home").st_uid == FIRST_ID + 1000 &&
              in_first("home").st_gid == FIRST_ID + 50);
    cr_expect(in_first("link").st_uid == FIRST_ID + 7 && in_first(".").st_uid == FIRST_ID);
    cr_expect_eq(in_first("far").st_uid, FIRST_ID + 65534);
}

Test(unpack, an_ordinary_user_can_fill_and_remove_closed_folders) {
    become_ordinary_user();
    TEST_LAYER(image, { "./", .mode = TEST_MODE_NONE }, { "shut/", .mode = TEST_MODE_NONE },
               { "shut/in/", .mode = 0555 }, { "shut/in/f", .text = "x", .mode = TEST_MODE_NONE },
               { .path = "shut/in/.wh..wh..opq" }, { .path = "shut/.wh.old" },
               { "link", .hardlink = "shut/in/f" });
    must_fetch_image();
    cr_expect(in_first("shut").st_mode == S_IFDIR && in_first("link").st_nlink == 2);
    cr_assert_eq(image_cache_collect(&cache, &(struct strings){ 0 }, &err), 0, "%s", err.message);
    cr_expect(entries_in("cache/layers") == 0 && entries_in("cache/work") == 0);
}

Test(unpack, a_link_among_the_parents_is_followed_within_the_layer) {
    TEST_LAYER(image, { .path = "usr/lib/" }, { "lib", .symlink = "/usr/lib" },
               { "up", .symlink = "../../../.." }, { .path = "lib/new/f" }, { .path = "up/g" });
    must_fetch_image();
    cr_expect(exists(in_layer(0, "usr/lib/new/f")) && exists(in_layer(0, "g")));
}

static const char *survey_victim(void) {
    return shell("find victim -printf '%%p %%m %%U %%n %%s %%T@ %%C@\\n'");
}

Test(unpack, nothing_outside_the_layer_is_touched) {
    shell("mkdir victim; echo mine >victim/f");
    AUTO_FREE char *before = xstrdup(survey_victim());
    AUTO_FREE char *folder = realpath("victim", NULL);
    AUTO_FREE char *file = realpath("victim/f", NULL);
    const struct test_entry to_folder = { "l", .symlink = folder },
                            to_file = { "l", .symlink = file };
    const struct {
        bool refused;
        struct test_entry entries[4];
    } layers[] = {
        { true, { { "../../../victim/f", .text = "x" } } },
        { false, { { file, .text = "x" } } },
        { true, { to_folder, { "l/f", .text = "x" } } },
        { true, { { "l", .symlink = "../../../victim" }, { .path = "l/new/f" } } },
        { true, { to_folder, { .path = "l/.wh.f" } } },
        { true, { to_folder, { .path = "l/.wh..wh..opq" } } },
        { true, { to_folder, { "h", .hardlink = "l/f" } } },
        { true, { { "h", .hardlink = file } } },
        { true, { { "h", .hardlink = "../../../victim/f" } } },
        { true, { { .path = ".wh..." } } },
        { true, { { ".", .symlink = folder } } },
        { false, { to_file, { "l", .text = "x", .mode = 0777 } } },
        { false, { to_file, { "l", .type = S_IFIFO, .mode = 0777 } } },
        { false, { to_file, { "h", .hardlink = "l", .mode = 0777 } } },
        { false, { to_folder, { "l/", .mode = 0777 }, { .path = "l/f" } } },
        { false, { { "l/", .mode = 0777 }, to_folder } },
        { false, { to_folder, { .path = ".wh.l" } } },
    };
    cache.first_id = geteuid() == 0 ? FIRST_ID : 0;
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        start_new_image();
        test_image_add(image, layers[i].entries);
        cr_expect_eq(fetch_image() < 0, layers[i].refused, "layer %zu: %s", i, err.message);
        cr_expect(!layers[i].refused || err.code == WB_INVALID, "layer %zu: %s", i, err.message);
    }
    cr_expect_str_eq(survey_victim(), before);
    cr_expect_eq(entries_in("cache/work"), 0);
}

static char *nest(size_t depth, const char *last) {
    AUTO_BUFFER struct buffer path = { 0 };
    while (depth-- > 0)
        buffer_puts(&path, "d/");
    return xasprintf("%s%s", path.data, last);
}

Test(unpack, depth_is_bounded_even_through_links) {
    AUTO_FREE char *deepest = nest(LAYER_MAX_DEPTH, "");
    AUTO_FREE char *beyond = nest(LAYER_MAX_DEPTH, "f");
    TEST_LAYER(image, { .path = beyond });
    EXPECT_ERROR(fetch_image(), WB_TOO_LARGE, "256 parts");
    start_new_image();
    TEST_LAYER(image, { .path = deepest }, { "l", .symlink = deepest }, { .path = "l/more/" });
    EXPECT_ERROR(fetch_image(), WB_TOO_LARGE, "256 parts");
    start_new_image();
    TEST_LAYER(image, { .path = deepest });
    must_fetch_image();
}

Test(unpack, a_name_cannot_put_control_characters_in_a_message) {
    TEST_LAYER(image, { .path = "\033[2J\n/../f" });
    EXPECT_ERROR(fetch_image(), WB_INVALID, "?[2J?/../f");
}

Test(unpack, it_stops_before_the_disk_is_full) {
    enter_private_mounts();
    cr_assert_eq(mount("tmpfs", "cache", "tmpfs", 0, "size=4m"), 0);
    fd_release(&cache.folder);
    cache.folder = folder_open(AT_FDCWD, "cache", 0700);
    shell("yes | head -c 4000000 >fits-barely");
    TEST_LAYER(image, { "f", .source = "fits-barely" });
    EXPECT_ERROR(fetch_image(), WB_DISK_FULL, "nearly full");
    cr_expect_eq(entries_in("cache/work"), 0);
    cr_assert_eq(umount2("cache", MNT_DETACH), 0);
}
