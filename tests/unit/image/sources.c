#include <sys/mount.h>
#include <unistd.h>

#include "unit/image/fixture.h"

IMAGE_SUITE(sources);

static void add_three_layers(void) {
    test_image_env(image, "A=1");
    TEST_LAYER(image, { "plain", .text = "one" });
    image->compression = TEST_GZIP;
    TEST_LAYER(image, { "gzip", .text = "two" });
    image->compression = TEST_ZSTD;
    TEST_LAYER(image, { "zstd", .text = "three" });
}

static void expect_three_layers(const char *name) {
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    must_fetch(name);
    cr_expect_str_eq(fetched.digest, config.digest);
    cr_expect(fetched.env.count == 1 && text_equal(fetched.env.items[0], "A=1"));
    cr_expect_str_eq(text_at(in_layer(0, "plain")), "one");
    cr_expect_str_eq(text_at(in_layer(1, "gzip")), "two");
    cr_expect_str_eq(text_at(in_layer(2, "zstd")), "three");
    cr_expect(request.total_bytes > 0 && request.done_bytes == request.total_bytes);
}

Test(sources, a_layout_may_have_plain_gzip_and_zstd_layers) {
    add_three_layers();
    test_image_write_layout(image, "layout", "v1");
    expect_three_layers("./layout");
}

Test(sources, an_oci_archive_may_be_gzipped_and_in_any_order) {
    add_three_layers();
    test_image_write_layout(image, "layout", "v1");
    shell("cd layout; find . -type f | sort -r | tar -czf ../image.tgz -T -");
    expect_three_layers("./image.tgz");
}

Test(sources, an_old_docker_archive_is_read) {
    add_three_layers();
    test_image_write_archive(image, "image.tar", "app:1");
    expect_three_layers("./image.tar");
}

Test(sources, a_new_docker_archive_is_read_by_its_own_manifest) {
    add_three_layers();
    test_image_write_layout(image, "layout", "v1");
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    shell("cd layout; echo '[{\"Config\": \"blobs/sha256/%s\", \"RepoTags\": [\"app:1\"], "
          "\"Layers\": [\"blobs/sha256/%s\", \"blobs/sha256/%s\", \"blobs/sha256/%s\"]}]' "
          ">manifest.json; tar -cf ../image.tar *",
          hex_of(config.digest), hex_of(image->layers[0].blob.digest),
          hex_of(image->layers[1].blob.digest), hex_of(image->layers[2].blob.digest));
    expect_three_layers("docker-archive:image.tar:docker.io/library/app:1");
}

Test(sources, a_repeated_layer_is_stacked_once_where_it_was_last) {
    TEST_LAYER(image, { "f", .text = "again" });
    TEST_LAYER(image, { "f", .text = "between" });
    TEST_LAYER(image, { "f", .text = "again" });
    test_image_write_archive(image, "image.tar", "app:1");
    must_fetch("./image.tar");
    cr_assert_eq(layer_count(), 2);
    cr_expect_str_eq(text_at(in_layer(1, "f")), "again");
}

Test(sources, a_layer_in_an_archive_may_be_a_link_but_not_a_loop) {
    TEST_LAYER(image, { "f", .text = "linked" });
    test_image_write_archive(image, "image.tar", "app:1");
    shell("mkdir x; cd x; tar -xf ../image.tar; mv 0*/layer.tar real.tar; "
          "ln -s ../real.tar 0*/; mv 0*/real.tar $(echo 0*/)layer.tar; tar -cf ../linked.tar .; "
          "rm real.tar; ln -s real.tar real.tar; tar -cf ../loop.tar .");
    EXPECT_ERROR(fetch("./loop.tar"), WB_NOT_FOUND, "missing from the archive");
    must_fetch("./linked.tar");
    cr_expect_str_eq(text_at(in_layer(0, "f")), "linked");
}

Test(sources, a_layer_may_be_empty) {
    static const char end_of_tar[1024];
    test_image_add_tar(image, "", 0);
    test_image_add_tar(image, end_of_tar, sizeof end_of_tar);
    must_fetch_image();
    cr_expect_eq(layer_count(), 2);
}

Test(sources, one_of_several_images_must_be_chosen) {
    TEST_LAYER(image, { "f", .text = "1" });
    test_image_write_layout(image, "layout", "one");
    test_image_write_layout(image, "layout", "alias");
    must_fetch("./layout");
    TEST_LAYER(image, { "f", .text = "2" });
    test_image_write_layout(image, "layout", "two");
    EXPECT_ERROR(fetch("./layout"), WB_INVALID, "one, alias, two");
    EXPECT_ERROR(fetch("oci:layout:three"), WB_NOT_FOUND, "three, only: one, alias, two");
    must_fetch("oci:layout:two");
    cr_expect_eq(layer_count(), 2);
    must_fetch("oci:layout:one");
    cr_expect_eq(layer_count(), 1);
}

Test(sources, an_unchanged_source_is_not_read_again_and_a_changed_one_has_another_id) {
    const char *names[] = { "./layout", "./image.tar", "./root" };
    char ids[2][3][WB_DIGEST_SIZE];
    for (size_t round = 0; round < 2; round++) {
        TEST_LAYER(image, { "f", .text = round ? "2" : "1" });
        test_image_write_layout(image, "layout", "v1");
        test_image_write_archive(image, "image.tar", "app:1");
        test_image_write_root(image, "root");
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            must_fetch(names[i]);
            TEXT_COPY(ids[round][i], fetched.id);
            must_fetch(names[i]);
            cr_expect(text_equal(fetched.id, ids[round][i]) && request.total_bytes == 0);
        }
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_expect_str_neq(ids[0][i], ids[1][i], "%s", names[i]);
}

Test(sources, a_root_folder_is_one_layer_with_its_links_and_modes) {
    AUTO_TEST_IMAGE struct test_image *busybox = test_image_busybox();
    TEST_LAYER(busybox, { "caf\xc3\xa9\xff", .text = "x" },
               { "same", .hardlink = "caf\xc3\xa9\xff" }, { "pipe", .type = S_IFIFO });
    test_image_write_root(busybox, "root");
    must_fetch("./root");
    cr_expect(layer_count() == 1 && fetched.env.count == 0);
    cr_expect_str_eq(shell("%s hello", in_layer(0, "bin/echo")), "hello\n");
    cr_expect_eq(status_at(in_layer(0, "caf\xc3\xa9\xff")).st_nlink, 2);
    cr_expect_eq(status_at(in_layer(0, "tmp")).st_mode, S_IFDIR | 01777);
    cr_expect(S_ISFIFO(status_at(in_layer(0, "pipe")).st_mode));
}

Test(sources, what_is_mounted_in_a_root_folder_is_left_out) {
    enter_private_mounts();
    shell("mkdir -p root/mnt other; echo secret >other/f; touch root/file");
    cr_assert(mount("other", "root/mnt", NULL, MS_BIND, NULL) == 0 &&
              mount("other/f", "root/file", NULL, MS_BIND, NULL) == 0);
    must_fetch("./root");
    cr_expect(exists(in_layer(0, "mnt")) && !exists(in_layer(0, "mnt/f")));
    cr_expect_not(exists(in_layer(0, "file")));
    cr_assert(umount("root/mnt") == 0 && umount("root/file") == 0);
}

Test(sources, what_is_no_image_is_refused) {
    shell(
        "echo text >text; : >empty; mkfifo pipe; mkdir folder; tar -cf root.tar text; ln -s / top");
    EXPECT_ERROR(fetch("/"), WB_INVALID, "the host's root");
    EXPECT_ERROR(fetch("./top"), WB_INVALID, "the host's root");
    EXPECT_ERROR(fetch("."), WB_INVALID, "cannot contain the state_dir");
    EXPECT_ERROR(fetch("./missing"), WB_NOT_FOUND, "/missing");
    EXPECT_ERROR(fetch("./text"), WB_INVALID, "not a tar");
    EXPECT_ERROR(fetch("./empty"), WB_INVALID, "neither manifest.json nor index.json");
    EXPECT_ERROR(fetch("./root.tar"), WB_INVALID, "unpack it");
    EXPECT_ERROR(fetch("./pipe"), WB_INVALID, "neither an archive nor a folder");
    EXPECT_ERROR(fetch("oci:folder:v1"), WB_INVALID, "oci-layout");
}

Test(sources, a_corrupt_layer_is_named_and_poisons_nothing) {
    add_three_layers();
    for (size_t i = 0; i < image->layer_count; i++) {
        const char *digest = image->layers[i].blob.digest;
        AUTO_FREE char *path = xasprintf("layout/blobs/sha256/%s", hex_of(digest));
        AUTO_FREE char *words = xasprintf("layer %s: it is corrupt", digest);
        test_image_write_layout(image, "layout", "v1");
        damage(path);
        EXPECT_ERROR(fetch("./layout"), WB_INVALID, words);
        shell("truncate -s -9 %s", path);
        EXPECT_ERROR(fetch("./layout"), WB_INVALID, words);
        cr_expect(entries_in("cache/layers") == i && entries_in("cache/work") == 0);
    }
    test_image_write_layout(image, "layout", "v1");
    expect_three_layers("./layout");
}

Test(sources, a_layer_cannot_take_the_place_of_another_by_claiming_its_diff_id) {
    TEST_LAYER(image, { "f", .text = "honest" });
    AUTO_TEST_IMAGE struct test_image *liar = test_image_new();
    TEST_LAYER(liar, { "f", .text = "forged" });
    json_object_set(liar->config, "rootfs", json_object_get(image->config, "rootfs"));
    test_image_write_layout(liar, "liar", "v1");
    test_image_write_archive(liar, "liar.tar", "liar:1");
    EXPECT_ERROR(fetch("./liar"), WB_INVALID, "its tar has the digest");
    EXPECT_ERROR(fetch("./liar.tar"), WB_INVALID, "its tar has the digest");
    must_fetch_image();
    cr_expect_str_eq(text_at(in_layer(0, "f")), "honest");
}

Test(sources, a_corrupt_manifest_or_config_is_named) {
    TEST_LAYER(image, { .path = "f" });
    struct test_blob blobs[] = { test_image_manifest(image), test_image_config(image) };
    for (size_t i = 0; i < COUNT_OF(blobs); i++) {
        AUTO_FREE char *path = xasprintf("layout/blobs/sha256/%s", hex_of(blobs[i].digest));
        AUTO_FREE char *words = xasprintf("%s: it is corrupt", blobs[i].digest);
        test_image_write_layout(image, "layout", "v1");
        damage(path);
        EXPECT_ERROR(fetch("./layout"), WB_INVALID, words);
        test_blob_done(&blobs[i]);
    }
}

Test(sources, an_archive_that_was_cut_short_is_refused) {
    add_three_layers();
    test_image_write_archive(image, "image.tar", "app:1");
    cr_assert_eq(truncate("image.tar", 1000), 0);
    EXPECT_ERROR(fetch("./image.tar"), WB_INVALID, "corrupt");
}

Test(sources, an_image_for_another_platform_or_with_too_many_layers_is_refused) {
    EXPECT_ERROR(fetch_image(), WB_INVALID, "no layers");
    TEST_LAYER(image, { .path = "f" });
    json_object_set_new(image->config, "architecture", json_string("mips"));
    EXPECT_ERROR(fetch_image(), WB_UNSUPPORTED, "linux/mips, and this host is linux/");
    while (image->layer_count <= IMAGE_MAX_LAYERS)
        TEST_LAYER(image, { .path = "f" });
    EXPECT_ERROR(fetch_image(), WB_TOO_LARGE, "129 layers");
}
