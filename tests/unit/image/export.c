#include "image/export.h"

#include <fcntl.h>

#include "base/fd.h"
#include "unit/image/fixture.h"

IMAGE_SUITE(export);

static int export(const char *name) {
    AUTO_FD int fd = open("out.tar", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    aim_at(name);
    return image_export(&request, "exported:1", fd, &err);
}

static char *fingerprint(const char *name) {
    char print[WB_DIGEST_SIZE];
    aim_at(name);
    cr_assert_eq(image_fingerprint(&request, print, &err), 0, "%s", err.message);
    return xstrdup(print);
}

Test(export, an_image_keeps_its_config_and_has_each_layer_once_and_plain) {
    image->compression = TEST_ZSTD;
    TEST_LAYER(image, { "f", .text = "again" });
    TEST_LAYER(image, { "g", .text = "between" });
    TEST_LAYER(image, { "f", .text = "again" });
    test_image_write_layout(image, "layout", "v1");
    cr_assert_eq(export("./layout"), 0, "%s", err.message);
    cr_expect(request.total_bytes > 0 && request.done_bytes == request.total_bytes);
    cr_expect_str_eq(shell("tar -xOf out.tar --wildcards '*.tar' | tar -it"), "f\ng\n");
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    must_fetch("docker-archive:out.tar:exported:1");
    cr_expect_str_eq(fetched.digest, config.digest);
}

Test(export, a_root_folder_gets_a_config) {
    TEST_LAYER(image, { "d/f", .text = "x" });
    test_image_write_root(image, "root");
    cr_assert_eq(export("./root"), 0, "%s", err.message);
    must_fetch("./out.tar");
    cr_expect_str_eq(text_at(in_layer(0, "d/f")), "x");
}

Test(export, a_corrupt_layer_is_named) {
    TEST_LAYER(image, { "f", .text = "x" });
    test_image_write_layout(image, "layout", "v1");
    AUTO_FREE char *path =
        xasprintf("layout/blobs/sha256/%s", hex_of(image->layers[0].blob.digest));
    damage(path);
    EXPECT_ERROR(export("./layout"), WB_INVALID, image->layers[0].blob.digest);
}

Test(export, a_fingerprint_changes_only_with_the_image) {
    const char *names[] = { "./layout", "./image.tar", "./root" };
    AUTO_STRINGS struct strings prints = { 0 };
    for (size_t round = 0; round < 2; round++) {
        TEST_LAYER(image, { "f", .text = round ? "22" : "1" });
        test_image_write_layout(image, "layout", "v1");
        test_image_write_archive(image, "image.tar", "app:1");
        test_image_write_root(image, "root");
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            AUTO_FREE char *first = fingerprint(names[i]);
            strings_push(&prints, fingerprint(names[i]));
            cr_expect_str_eq(prints.items[prints.count - 1], first);
        }
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_expect_str_neq(prints.items[i], prints.items[i + COUNT_OF(names)]);
}
