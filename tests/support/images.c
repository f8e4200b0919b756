#include "support/images.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "support/process.h"
#include "support/wait.h"

#define BUSYBOX WARMBOX_UNPACKED "/busybox/busybox"
#define MEDIA "application/vnd.oci.image."
#define REF_NAME "org.opencontainers.image.ref.name"
#define HEX(digest) ((digest) + strlen("sha256:"))

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

struct test_blob test_blob_of(const void *bytes, size_t size, const char *media_type) {
    struct test_blob blob = { .digest = "sha256:", .media_type = media_type };
    unsigned char hash[SHA256_DIGEST_LENGTH];
    buffer_append(&blob.bytes, bytes, size);
    text_hex(HEX(blob.digest), SHA256(bytes, size, hash), sizeof hash);
    return blob;
}

struct test_blob test_blob_of_json(const json_t *value, const char *media_type) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    return test_blob_of(text, strlen(text), media_type);
}

json_t *test_blob_descriptor(const struct test_blob *blob) {
    return json_pack("{ss ss sI}", "mediaType", blob->media_type, "digest", blob->digest, "size",
                     (json_int_t)blob->bytes.size);
}

void test_blob_done(struct test_blob *blob) {
    buffer_done(&blob->bytes);
}

static void read_whole(const char *path, struct buffer *out) {
    if (file_read(AT_FDCWD, path, GIB, out) < 0)
        support_fail("read %s: %s", path, strerror(errno));
}

static void write_whole(const char *folder, const char *name, const struct buffer *bytes) {
    AUTO_FD int parent = folder ? folder_open(AT_FDCWD, folder, 0755) : AT_FDCWD;
    AUTO_FD int fd = openat(parent, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || fd_write_all(fd, bytes->data, bytes->size) < 0)
        support_fail("write %s: %s", name, strerror(errno));
}

static la_ssize_t on_write(struct archive *archive, void *out, const void *bytes, size_t size) {
    (void)archive;
    buffer_append(out, bytes, size);
    return (la_ssize_t)size;
}

static struct archive *begin_archive(struct buffer *out, int format, int filter) {
    struct archive *archive = archive_write_new();
    archive_write_set_format(archive, format);
    archive_write_add_filter(archive, filter);
    if (filter == ARCHIVE_FILTER_GZIP)
        archive_write_set_options(archive, "gzip:!timestamp,gzip:compression-level=1");
    archive_write_set_bytes_in_last_block(archive, 1);
    archive_write_open(archive, out, NULL, on_write, NULL);
    return archive;
}

static struct archive *begin_tar(struct buffer *out) {
    return begin_archive(out, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, ARCHIVE_FILTER_NONE);
}

static struct archive_entry *header_of(const struct test_entry *entry) {
    bool is_folder = *entry->path && entry->path[strlen(entry->path) - 1] == '/';
    mode_t type = entry->type ?: is_folder ? S_IFDIR : entry->symlink ? S_IFLNK : S_IFREG;
    mode_t mode = entry->mode ?: is_folder || entry->source ? 0755 : 0644;
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, type | (mode & ALLPERMS));
    archive_entry_set_uid(header, entry->uid);
    archive_entry_set_gid(header, entry->gid);
    archive_entry_set_mtime(header, TEST_MTIME, 0);
    archive_entry_set_rdevmajor(header, 1);
    archive_entry_set_rdevminor(header, 3);
    if (entry->symlink)
        archive_entry_set_symlink(header, entry->symlink);
    if (entry->hardlink)
        archive_entry_set_hardlink(header, entry->hardlink);
    if (entry->xattr)
        archive_entry_xattr_add_entry(header, entry->xattr, "y", 1);
    return header;
}

static void put(struct archive *archive, const struct test_entry *entry,
                const struct buffer *contents) {
    struct archive_entry *header = header_of(entry);
    archive_entry_set_size(header, (off_t)contents->size + 2 * entry->hole);
    if (entry->hole)
        archive_entry_sparse_add_entry(header, entry->hole, (off_t)contents->size);
    if (archive_write_header(archive, header) < ARCHIVE_WARN)
        support_fail("pack %s: %s", entry->path, archive_error_string(archive));
    AUTO_FREE char *zeros = xcalloc(1, (size_t)entry->hole + 1);
    archive_write_data(archive, zeros, (size_t)entry->hole);
    archive_write_data(archive, buffer_text(contents), contents->size);
    archive_write_data(archive, zeros, (size_t)entry->hole);
    archive_entry_free(header);
}

static void put_entry(struct archive *archive, const struct test_entry *entry) {
    AUTO_BUFFER struct buffer contents = { 0 };
    if (entry->source)
        read_whole(entry->source, &contents);
    else if (entry->text)
        buffer_puts(&contents, entry->text);
    put(archive, entry, &contents);
}

static struct test_blob compress(const struct buffer *tar, enum test_compression compression) {
    if (compression == TEST_PLAIN)
        return test_blob_of(tar->data, tar->size, MEDIA "layer.v1.tar");
    bool gzip = compression == TEST_GZIP;
    AUTO_BUFFER struct buffer out = { 0 };
    struct archive *raw =
        begin_archive(&out, ARCHIVE_FORMAT_RAW, gzip ? ARCHIVE_FILTER_GZIP : ARCHIVE_FILTER_ZSTD);
    put(raw, &(struct test_entry){ .path = "tar" }, tar);
    archive_write_free(raw);
    return test_blob_of(out.data, out.size,
                        gzip ? MEDIA "layer.v1.tar+gzip" : MEDIA "layer.v1.tar+zstd");
}

struct test_image *test_image_new(void) {
    struct test_image *image = NEW(struct test_image);
    image->config = json_pack("{ss ss s{s[]} s{ss s[]}}", "architecture", ARCHITECTURE, "os",
                              "linux", "config", "Env", "rootfs", "type", "layers", "diff_ids");
    return image;
}

void test_image_release(struct test_image **image) {
    if (!*image)
        return;
    for (size_t i = 0; i < (*image)->layer_count; i++) {
        buffer_done(&(*image)->layers[i].tar);
        test_blob_done(&(*image)->layers[i].blob);
    }
    free((*image)->layers);
    json_decref((*image)->config);
    free(*image);
    *image = NULL;
}

static void append_to(json_t *config, const char *section, const char *list, const char *text) {
    json_array_append_new(json_object_get(json_object_get(config, section), list),
                          json_string(text));
}

void test_image_env(struct test_image *image, const char *pair) {
    append_to(image->config, "config", "Env", pair);
}

void test_image_add_tar(struct test_image *image, const void *bytes, size_t size) {
    struct test_blob plain = test_blob_of(bytes, size, NULL);
    append_to(image->config, "rootfs", "diff_ids", plain.digest);
    image->layers = xrealloc(image->layers, (image->layer_count + 1) * sizeof *image->layers);
    image->layers[image->layer_count++] =
        (struct test_layer){ plain.bytes, compress(&plain.bytes, image->compression) };
}

void test_image_add(struct test_image *image, const struct test_entry *entries) {
    AUTO_BUFFER struct buffer out = { 0 };
    struct archive *tar = begin_tar(&out);
    for (; entries->path; entries++)
        put_entry(tar, entries);
    archive_write_free(tar);
    test_image_add_tar(image, out.data, out.size);
}

static struct outcome must_run(const char *const *argv, const struct buffer *input) {
    struct outcome outcome = process_run(argv, input);
    if (outcome.status != 0)
        support_fail("%s gave %d: %s", argv[0], outcome.status, buffer_text(&outcome.err));
    return outcome;
}

void test_image_add_folder(struct test_image *image, const char *folder) {
    AUTO_OUTCOME struct outcome tar =
        must_run(ARGV("tar", "-cC", folder, "--sort=name", "--owner=+0", "--group=+0", "."), NULL);
    test_image_add_tar(image, tar.out.data, tar.out.size);
}

static void put_applets(struct archive *tar) {
    AUTO_OUTCOME struct outcome applets = must_run(ARGV(BUSYBOX, "--list"), NULL);
    for (char *rest = applets.out.data, *name; (name = strsep(&rest, "\n")) && *name;) {
        AUTO_FREE char *path = xasprintf("bin/%s", name);
        if (!text_equal(name, "busybox"))
            put_entry(tar, &(struct test_entry){ path, .symlink = "busybox", .mode = 0777 });
    }
}

struct test_image *test_image_busybox(void) {
    static const struct test_entry entries[] = {
        { .path = "bin/" },
        { "bin/busybox", .source = BUSYBOX },
        { .path = "etc/" },
        { "etc/passwd", .text = "root:x:0:0:root:/root:/bin/sh\n" },
        { "etc/group", .text = "root:x:0:\n" },
        { "root/", .mode = 0700 },
        { "tmp/", .mode = 01777 },
    };
    AUTO_BUFFER struct buffer out = { 0 };
    struct archive *tar = begin_tar(&out);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        put_entry(tar, &entries[i]);
    put_applets(tar);
    archive_write_free(tar);
    struct test_image *image = test_image_new();
    test_image_add_tar(image, out.data, out.size);
    test_image_env(image, "PATH=/usr/local/bin:/usr/bin:/bin");
    return image;
}

struct test_blob test_image_config(const struct test_image *image) {
    return test_blob_of_json(image->config, MEDIA "config.v1+json");
}

struct test_blob test_image_manifest(const struct test_image *image) {
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    json_t *layers = json_array();
    for (size_t i = 0; i < image->layer_count; i++)
        json_array_append_new(layers, test_blob_descriptor(&image->layers[i].blob));
    json_auto_t *manifest =
        json_pack("{si ss so so}", "schemaVersion", 2, "mediaType", MEDIA "manifest.v1+json",
                  "config", test_blob_descriptor(&config), "layers", layers);
    return test_blob_of_json(manifest, MEDIA "manifest.v1+json");
}

static void write_json(const char *folder, const char *name, json_t *taken) {
    AUTO_TEST_BLOB struct test_blob text = test_blob_of_json(taken, NULL);
    write_whole(folder, name, &text.bytes);
    json_decref(taken);
}

static json_t *others_in_layout(const char *folder, const char *tag) {
    AUTO_FREE char *path = xasprintf("%s/index.json", folder);
    json_auto_t *index = json_load_file(path, 0, NULL);
    json_t *others = json_array(), *listed;
    size_t i;
    json_array_foreach(json_object_get(index, "manifests"), i, listed) {
        json_t *name = json_object_get(json_object_get(listed, "annotations"), REF_NAME);
        if (!text_equal(json_string_value(name) ?: "", tag))
            json_array_append(others, listed);
    }
    return others;
}

void test_image_write_layout(const struct test_image *image, const char *folder, const char *tag) {
    AUTO_FREE char *blobs = xasprintf("%s/blobs/sha256", folder);
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    AUTO_TEST_BLOB struct test_blob manifest = test_image_manifest(image);
    write_whole(blobs, HEX(config.digest), &config.bytes);
    write_whole(blobs, HEX(manifest.digest), &manifest.bytes);
    for (size_t i = 0; i < image->layer_count; i++)
        write_whole(blobs, HEX(image->layers[i].blob.digest), &image->layers[i].blob.bytes);
    json_t *manifests = others_in_layout(folder, tag);
    json_t *listed = test_blob_descriptor(&manifest);
    json_object_set_new(listed, "annotations", json_pack("{ss}", REF_NAME, tag));
    json_array_append_new(manifests, listed);
    write_json(folder, "oci-layout", json_pack("{ss}", "imageLayoutVersion", "1.0.0"));
    write_json(folder, "index.json",
               json_pack("{si so}", "schemaVersion", 2, "manifests", manifests));
}

static json_t *put_saved_layer(struct archive *tar, const struct test_image *image, size_t index) {
    const struct test_layer *layer = &image->layers[index];
    size_t first = 0;
    while (!text_equal(image->layers[first].blob.digest, layer->blob.digest))
        first++;
    AUTO_FREE char *path = xasprintf("%064zx/layer.tar", index);
    AUTO_FREE char *target = xasprintf("../%064zx/layer.tar", first);
    if (first < index)
        put_entry(tar, &(struct test_entry){ path, .symlink = target });
    else
        put(tar, &(struct test_entry){ .path = path }, &layer->tar);
    return json_string(path);
}

void test_image_write_archive(const struct test_image *image, const char *file, const char *name) {
    AUTO_BUFFER struct buffer out = { 0 };
    struct archive *tar = begin_tar(&out);
    json_t *layers = json_array();
    for (size_t i = 0; i < image->layer_count; i++)
        json_array_append_new(layers, put_saved_layer(tar, image, i));
    AUTO_TEST_BLOB struct test_blob config = test_image_config(image);
    AUTO_FREE char *config_path = xasprintf("%s.json", HEX(config.digest));
    put(tar, &(struct test_entry){ .path = config_path }, &config.bytes);
    json_auto_t *list =
        json_pack("[{ss s[s] so}]", "Config", config_path, "RepoTags", name, "Layers", layers);
    AUTO_FREE char *text = json_dumps(list, JSON_COMPACT);
    put_entry(tar, &(struct test_entry){ "manifest.json", .text = text });
    archive_write_free(tar);
    write_whole(NULL, file, &out);
}

void test_image_write_root(const struct test_image *image, const char *folder) {
    AUTO_FD int made = folder_open(AT_FDCWD, folder, 0755);
    if (made < 0)
        support_fail("make %s: %s", folder, strerror(errno));
    for (size_t i = 0; i < image->layer_count; i++) {
        struct outcome tar = must_run(ARGV("tar", "-xpoC", folder), &image->layers[i].tar);
        outcome_done(&tar);
    }
}
