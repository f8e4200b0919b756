#include "image/export.h"

#include <assert.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "image/choice.h"
#include "image/disk.h"
#include "image/origin.h"
#include "image/tape.h"

#define TAR_BLOCK 512

/* A layer's plain size is known only once it is written, so each header is filled in afterwards. */
struct output {
    struct disk disk;
    off_t header, end; /* of the member that is being written */
};

struct member_name {
    char text[WB_DIGEST_SIZE];
};

static const char zeros[2 * TAR_BLOCK];

static int append(struct output *out, const void *bytes, size_t size, struct wb_error *err) {
    out->end += (off_t)size;
    return disk_write(&out->disk, out->disk.fd, bytes, size, out->end - (off_t)size, err);
}

static int begin_member(struct output *out, struct wb_error *err) {
    out->header = out->end;
    return append(out, zeros, TAR_BLOCK, err);
}

static int end_member(struct output *out, const char *name, struct wb_error *err) {
    off_t size = out->end - out->header - TAR_BLOCK;
    AUTO_RECORDER struct recorder recorder;
    recorder_init(&recorder);
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, name);
    archive_entry_set_mode(header, AE_IFREG | 0644);
    archive_entry_set_size(header, size);
    (void)archive_write_header(recorder.archive, header);
    archive_entry_free(header);
    assert(recorder.out.size == TAR_BLOCK);
    if (disk_write(&out->disk, out->disk.fd, recorder.out.data, TAR_BLOCK, out->header, err) < 0)
        return -1;
    return append(out, zeros, (size_t)(-size & (TAR_BLOCK - 1)), err);
}

static int put_member(struct output *out, const char *name, const struct buffer *contents,
                      struct wb_error *err) {
    if (begin_member(out, err) < 0 || append(out, contents->data, contents->size, err) < 0)
        return -1;
    return end_member(out, name, err);
}

static struct member_name name_of(struct digest digest, const char *extension) {
    struct member_name name;
    (void)snprintf(name.text, sizeof name.text, "%s.%s", DIGEST_HEX(digest.text), extension);
    return name;
}

static int copy_tar(struct flow *tar, void *out, struct wb_error *err) {
    const void *bytes;
    ssize_t got;
    while ((got = tar->read(tar, &bytes, err)) > 0)
        if (append(out, bytes, (size_t)got, err) < 0)
            return -1;
    return (int)got;
}

/* They go out plain, since Docker before version 23 cannot read zstd. */
static int put_layers(struct output *out, struct origin *origin, struct wb_error *err) {
    struct layer *order[IMAGE_MAX_LAYERS];
    size_t count = blueprint_reading_order(&origin->blueprint, order);
    for (size_t i = 0; i < count; i++)
        origin->fetch->total_bytes += order[i]->blob.size;
    for (size_t i = 0; i < count; i++)
        if (begin_member(out, err) < 0 ||
            origin_read_layer(origin, order[i], copy_tar, out, err) < 0 ||
            end_member(out, name_of(order[i]->diff_id, "tar").text, err) < 0)
            return -1;
    return 0;
}

static void dump(struct buffer *out, json_t *taken) {
    AUTO_FREE char *text = json_dumps(taken, JSON_COMPACT);
    assert(text);
    buffer_puts(out, text);
    json_decref(taken);
}

static int put_documents(struct output *out, struct blueprint *blueprint, const char *tag,
                         struct wb_error *err) {
    struct buffer *config = &blueprint->config;
    if (config->size == 0)
        dump(config, json_pack("{ss ss s{} s{ss s[s]}}", "architecture", HOST_ARCHITECTURE, "os",
                               "linux", "config", "rootfs", "type", "layers", "diff_ids",
                               blueprint->layers[0].diff_id.text));
    struct member_name config_name = name_of(digest_of(config->data, config->size), "json");
    json_t *layers = json_array();
    for (size_t i = 0; i < blueprint->layer_count; i++)
        json_array_append_new(layers,
                              json_string(name_of(blueprint->layers[i].diff_id, "tar").text));
    AUTO_BUFFER struct buffer manifest = { 0 };
    dump(&manifest, json_pack("[{ss s[s] so}]", "Config", config_name.text, "RepoTags", tag,
                              "Layers", layers));
    if (put_member(out, config_name.text, config, err) < 0)
        return -1;
    return put_member(out, "manifest.json", &manifest, err);
}

int image_fingerprint(struct wb_fetch *fetch, char print[WB_DIGEST_SIZE], struct wb_error *err) {
    AUTO_ORIGIN struct origin *origin = origin_new(fetch, -1, err);
    if (!origin)
        return fetch_failed(err);
    text_copy(print, WB_DIGEST_SIZE, origin->print.text);
    return 0;
}

int image_export(struct wb_fetch *fetch, const char *tag, int fd, struct wb_error *err) {
    struct output out = { .disk.fd = fd };
    AUTO_ORIGIN struct origin *origin = origin_new(fetch, -1, err);
    if (!origin || origin_describe(origin, err) < 0 || put_layers(&out, origin, err) < 0 ||
        put_documents(&out, &origin->blueprint, tag, err) < 0 ||
        append(&out, zeros, sizeof zeros, err) < 0)
        return fetch_failed(err);
    return lseek(fd, out.end, SEEK_SET) < 0 ? disk_fail(err, "seek") : 0;
}
