#include "image/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/image_name.h"
#include "image/bounds.h"
#include "image/choice.h"
#include "image/tape.h"

/* Passes a flow on, and fails in place of its end unless it was what it should be. */
struct meter {
    struct flow flow;
    struct flow *input;
    struct wb_fetch *fetch;
    const struct blob *blob;  /* for the size, or NULL */
    struct digest expected;   /* or "" */
    struct digest found;      /* at the end */
    uint64_t size, uncounted; /* so far, and what is still to be added to the progress */
    struct digester digester;
    struct wb_error failure;
};

static bool has_exact_size(const struct meter *meter) {
    return meter->blob && *meter->blob->digest.text;
}

static int measure(struct meter *meter, const void *bytes, size_t size, struct wb_error *err) {
    uint64_t counted = MIN(size, meter->uncounted);
    meter->fetch->done_bytes += counted;
    meter->uncounted -= counted;
    meter->size += size;
    if (has_exact_size(meter) && meter->size > meter->blob->size)
        return wb_fail(err, WB_INVALID, "it is corrupt: it is longer than its %" PRIu64 " bytes",
                       meter->blob->size);
    if (meter->size > LAYER_MAX_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "it is larger than %s",
                       unit_format(WB_UNIT_BYTES, LAYER_MAX_BYTES).text);
    if (!meter->blob || *meter->expected.text)
        digester_add(&meter->digester, bytes, size);
    return fetch_go_on(meter->fetch, err);
}

static int conclude(struct meter *meter, struct wb_error *err) {
    meter->found = digester_finish(&meter->digester);
    if (has_exact_size(meter) && meter->size != meter->blob->size)
        return wb_fail(err, WB_INVALID,
                       "it is corrupt: it has %" PRIu64 " of its %" PRIu64 " bytes", meter->size,
                       meter->blob->size);
    if (*meter->expected.text && !text_equal(meter->found.text, meter->expected.text))
        return wb_fail(err, WB_INVALID, "it is corrupt: its %s the digest %s, not %s",
                       meter->blob ? "bytes have" : "tar has", meter->found.text,
                       meter->expected.text);
    meter->fetch->done_bytes += meter->uncounted;
    return 0;
}

/* Its end and its failure are final, so it can be asked again. */
static ssize_t read_metered(struct flow *flow, const void **bytes, struct wb_error *err) {
    struct meter *meter = CONTAINER_OF(flow, struct meter, flow);
    struct wb_error *failure = &meter->failure;
    ssize_t got = 0;
    if (!failure->code && !*meter->found.text) {
        got = meter->input->read(meter->input, bytes, failure);
        if (got >= 0)
            (void)(got ? measure(meter, *bytes, (size_t)got, failure) : conclude(meter, failure));
    }
    if (!failure->code)
        return got;
    *err = *failure;
    return -1;
}

static struct meter meter_of(struct flow *input, struct wb_fetch *fetch, const struct blob *blob,
                             struct digest expected) {
    return (struct meter){ .flow.read = read_metered,
                           .input = input,
                           .fetch = fetch,
                           .blob = blob,
                           .expected = expected };
}

static void meter_done(struct meter *meter) {
    digester_done(&meter->digester);
}
#define AUTO_METER __attribute__((cleanup(meter_done)))

static struct origin *path_origin(struct wb_fetch *fetch, int cache_fd, struct wb_error *err) {
    const struct image_name *name = fetch->name;
    AUTO_FD int fd = open(name->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        wb_fail_errno(err, "cannot open %.300s", name->path);
        err->code = errno == ENOENT ? WB_NOT_FOUND : err->code;
        return NULL;
    }
    if (S_ISREG(status.st_mode) || faccessat(fd, "oci-layout", F_OK, 0) == 0)
        return layout_origin(fetch, fd_take(&fd), err);
    if (S_ISDIR(status.st_mode) && !*name->choice)
        return root_origin(fetch, fd_take(&fd), cache_fd, err);
    wb_fail(err, WB_INVALID, "%.300s is neither an archive nor a folder%s", name->path,
            *name->choice ? " with an oci-layout" : "");
    return NULL;
}

struct origin *origin_new(struct wb_fetch *fetch, int cache_fd, struct wb_error *err) {
    fetch->done_bytes = fetch->total_bytes = 0;
    if (fetch_go_on(fetch, err) < 0)
        return NULL;
    return fetch->name->kind == IMAGE_REGISTRY ? registry_origin(fetch)
                                               : path_origin(fetch, cache_fd, err);
}

void origin_release(struct origin **origin) {
    if (!*origin)
        return;
    blueprint_done(&(*origin)->blueprint);
    (*origin)->kind->free(*origin);
    *origin = NULL;
}

int origin_describe(struct origin *origin, struct wb_error *err) {
    return *origin->blueprint.digest.text ? 0 : origin->kind->describe(origin, err);
}

static int read_document(struct origin *origin, const struct blob *blob, struct buffer *out,
                         struct wb_error *err) {
    AUTO_FLOW struct flow *stored = origin->kind->open(origin, blob, err);
    AUTO_METER struct meter meter = meter_of(stored, origin->fetch, blob, blob->digest);
    return stored ? flow_collect(&meter.flow, IMAGE_MAX_DOCUMENT, out, err) : -1;
}

static const char *label_of(const struct blob *blob) {
    return *blob->digest.text ? blob->digest.text : blob->path;
}

json_t *origin_read_json(struct origin *origin, const struct blob *blob, struct wb_error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    json_t *json = read_document(origin, blob, &text, err) < 0 ? NULL : document_json(&text, err);
    if (!json)
        wb_explain(err, "%s%s", blob->is_manifest ? "manifest " : "", label_of(blob));
    return json;
}

int origin_read_config(struct origin *origin, const struct blob *config, struct wb_error *err) {
    if (read_document(origin, config, &origin->blueprint.config, err) < 0 ||
        blueprint_read_config(&origin->blueprint, err) < 0)
        return wb_explain(err, "config %s", label_of(config));
    return 0;
}

static json_t *read_manifest(struct origin *origin, const json_t *descriptor,
                             struct wb_error *err) {
    struct blob blob;
    if (!descriptor || blob_of_descriptor(&blob, descriptor, err) < 0)
        return NULL;
    blob.is_manifest = true;
    return origin_read_json(origin, &blob, err);
}

int origin_follow_manifest(struct origin *origin, json_t *manifest, struct wb_error *err) {
    json_auto_t *current = json_incref(manifest);
    const json_t *listed;
    for (int depth = 0; (listed = json_object_get(current, "manifests")); depth++) {
        if (depth == IMAGE_MAX_NESTING)
            return wb_fail(err, WB_TOO_LARGE, "its indexes are nested over %d deep", depth);
        json_t *next = read_manifest(origin, choice_by_platform(listed, err), err);
        json_decref(current);
        current = next;
    }
    struct blob config;
    if (!current || blueprint_read_manifest(&origin->blueprint, current, &config, err) < 0)
        return -1;
    return origin_read_config(origin, &config, err);
}

int origin_follow_descriptor(struct origin *origin, const json_t *descriptor,
                             struct wb_error *err) {
    json_auto_t *manifest = read_manifest(origin, descriptor, err);
    return manifest ? origin_follow_manifest(origin, manifest, err) : -1;
}

/* Damage shows first as some nonsense in the tar. The digest then tells the real cause. */
static int blame_damage(struct meter *meter, struct wb_error *err) {
    struct wb_error damage;
    if (err->code == WB_INVALID && *meter->expected.text && flow_drain(&meter->flow, &damage) < 0)
        *err = damage;
    return -1;
}

static int read_plain(struct meter *packed, struct layer *layer, layer_consumer *consume,
                      void *data, struct wb_error *err) {
    AUTO_TAPE struct tape tape;
    struct archive_entry *whole;
    if (tape_open(&tape, TAPE_PACKED, &packed->flow, err) < 0 || tape_next(&tape, &whole, err) < 0)
        return -1;
    AUTO_METER struct meter plain = meter_of(&tape.contents, packed->fetch, NULL, layer->diff_id);
    if (consume(&plain.flow, data, err) < 0 || flow_drain(&plain.flow, err) < 0)
        return *packed->expected.text ? -1 : blame_damage(&plain, err);
    layer->diff_id = plain.found;
    return flow_drain(&packed->flow, err);
}

static int read_packed(struct origin *origin, struct layer *layer, layer_consumer *consume,
                       void *data, struct wb_error *err) {
    const struct blob *blob = &layer->blob;
    AUTO_FLOW struct flow *stored = origin->kind->open(origin, blob, err);
    AUTO_METER struct meter packed = meter_of(stored, origin->fetch, blob, blob->digest);
    packed.uncounted = blob->size;
    if (!stored)
        return -1;
    return read_plain(&packed, layer, consume, data, err) < 0 ? blame_damage(&packed, err) : 0;
}

int origin_read_layer(struct origin *origin, struct layer *layer, layer_consumer *consume,
                      void *data, struct wb_error *err) {
    if (read_packed(origin, layer, consume, data, err) == 0)
        return 0;
    const char *digest = *layer->blob.digest.text ? layer->blob.digest.text : layer->diff_id.text;
    return *digest ? wb_explain(err, "layer %s", digest) : -1;
}
