/* images.h: small real images, made in memory and written in each form that warmbox reads.
 *
 *     AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
 *     test_image_env(image, "GREETING=hello");
 *     TEST_LAYER(image, { "etc/motd", .text = "hi\n" }, { .path = "bin/.wh.vi" });
 *     test_image_write_layout(image, folder, "v1");
 *
 * The same calls give the same digests. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include <warmbox/image.h>

#include "base/buffer.h"

#define TEST_MTIME 1700000000
#define TEST_MODE_NONE 010000 /* for a mode of 000 */

/* With only a path it is an empty file, or a folder if the path ends with a slash. */
struct test_entry {
    const char *path;
    const char *text;   /* its contents */
    const char *source; /* or a file of the host that has them */
    const char *symlink, *hardlink;
    mode_t type; /* S_IFIFO, S_IFCHR or S_IFBLK; a device is 1:3 */
    mode_t mode; /* 0: 0755 for a folder or a `source`, else 0644 */
    uid_t uid;
    gid_t gid;
    const char *xattr; /* the name of one, whose value is "y" */
    off_t hole;        /* bytes of a hole before the contents, and of another after them */
};

enum test_compression { TEST_PLAIN, TEST_GZIP, TEST_ZSTD };

struct test_blob {
    struct buffer bytes;
    char digest[WB_DIGEST_SIZE];
    const char *media_type;
};

struct test_layer {
    struct buffer tar;
    struct test_blob blob;
};

struct test_image {
    enum test_compression compression; /* of the layers that are added from now on */
    json_t *config;                    /* for this host's architecture; a test may change it */
    struct test_layer *layers;
    size_t layer_count;
};

struct test_image *test_image_new(void);
/* One layer with Debian's static busybox and its applets in /bin, root's accounts, and a PATH. */
struct test_image *test_image_busybox(void);
void test_image_release(struct test_image **image); /* accepts NULL */
#define AUTO_TEST_IMAGE __attribute__((cleanup(test_image_release)))

void test_image_env(struct test_image *image, const char *pair);
/* These add one layer each. The entries end with one that has no path. */
void test_image_add(struct test_image *image, const struct test_entry *entries);
#define TEST_LAYER(image, ...)                                                                     \
    test_image_add(image, (const struct test_entry[]){ __VA_ARGS__, { 0 } })
void test_image_add_folder(struct test_image *image, const char *folder); /* all becomes root's */
void test_image_add_tar(struct test_image *image, const void *bytes, size_t size);

/* Each returns JSON text in `bytes`, which the caller releases. */
struct test_blob test_image_config(const struct test_image *image);
struct test_blob test_image_manifest(const struct test_image *image);

/* Adds it to an OCI layout, which is made if need be, in place of any image with that tag. */
void test_image_write_layout(const struct test_image *image, const char *folder, const char *tag);
/* As `docker save` wrote before version 25: a repeated layer is a link. `name` is NAME:TAG. */
void test_image_write_archive(const struct test_image *image, const char *file, const char *name);
/* Unpacks each layer in turn, as the caller's, and takes a whiteout for a plain file. */
void test_image_write_root(const struct test_image *image, const char *folder);

struct test_blob test_blob_of(const void *bytes, size_t size, const char *media_type);
struct test_blob test_blob_of_json(const json_t *value, const char *media_type);
json_t *test_blob_descriptor(const struct test_blob *blob);
void test_blob_done(struct test_blob *blob);
#define AUTO_TEST_BLOB __attribute__((cleanup(test_blob_done)))
