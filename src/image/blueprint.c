#include "image/blueprint.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "image/bounds.h"
#include "image/choice.h"

json_t *document_json(const struct buffer *text, struct wb_error *err) {
    json_error_t problem;
    json_t *document = json_loadb(buffer_text(text), text->size, JSON_ALLOW_NUL, &problem);
    if (!document)
        wb_fail(err, WB_INVALID, "it is not JSON: %s", problem.text);
    return document;
}

const char *document_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

void blueprint_done(struct blueprint *blueprint) {
    buffer_done(&blueprint->config);
    strings_done(&blueprint->env);
}

static int read_digest(struct digest *digest, const char *text, struct wb_error *err) {
    if (!digest_is_valid(text))
        return wb_fail(err, WB_INVALID, "expected a SHA-256 digest, not \"%.80s\"", text ?: "");
    TEXT_COPY(digest->text, text);
    return 0;
}

int blob_of_descriptor(struct blob *blob, const json_t *descriptor, struct wb_error *err) {
    const json_t *size = json_object_get(descriptor, "size");
    *blob = (struct blob){ .size = (uint64_t)json_integer_value(size) };
    if (read_digest(&blob->digest, document_text(descriptor, "digest"), err) < 0)
        return -1;
    if (!json_is_integer(size) || blob->size > LAYER_MAX_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "%s needs a size of at most %s", blob->digest.text,
                       unit_format(WB_UNIT_BYTES, LAYER_MAX_BYTES).text);
    (void)snprintf(blob->path, sizeof blob->path, "blobs/sha256/%s", DIGEST_HEX(blob->digest.text));
    return 0;
}

int blueprint_count_layers(struct blueprint *blueprint, const json_t *layers,
                           struct wb_error *err) {
    size_t count = json_array_size(layers);
    if (count == 0)
        return wb_fail(err, WB_INVALID, "it has no layers");
    if (count > IMAGE_MAX_LAYERS)
        return wb_fail(err, WB_TOO_LARGE, "it has %zu layers, and the most is %d", count,
                       IMAGE_MAX_LAYERS);
    blueprint->layer_count = count;
    return 0;
}

/* The bytes tell how a layer is compressed, since media types are often wrong about that. */
static int read_layer(struct layer *layer, const json_t *descriptor, struct wb_error *err) {
    const char *type = document_text(descriptor, "mediaType");
    if (*type && (!strstr(type, ".tar") || strstr(type, "+encrypted")))
        return wb_fail(err, WB_UNSUPPORTED, "it has a layer of the type %.100s, not a tar", type);
    return blob_of_descriptor(&layer->blob, descriptor, err);
}

int blueprint_read_manifest(struct blueprint *blueprint, const json_t *manifest,
                            struct blob *config, struct wb_error *err) {
    const json_t *layers = json_object_get(manifest, "layers");
    if (json_integer_value(json_object_get(manifest, "schemaVersion")) != 2)
        return wb_fail(err, WB_UNSUPPORTED,
                       "its manifest is not of schema 2; push it again with a current tool");
    if (blueprint_count_layers(blueprint, layers, err) < 0)
        return -1;
    for (size_t i = 0; i < blueprint->layer_count; i++)
        if (read_layer(&blueprint->layers[i], json_array_get(layers, i), err) < 0)
            return -1;
    return blob_of_descriptor(config, json_object_get(manifest, "config"), err);
}

static int read_diff_ids(struct blueprint *blueprint, const json_t *ids, struct wb_error *err) {
    if (json_array_size(ids) != blueprint->layer_count)
        return wb_fail(err, WB_INVALID, "it lists %zu layers, and the manifest %zu",
                       json_array_size(ids), blueprint->layer_count);
    for (size_t i = 0; i < blueprint->layer_count; i++)
        if (read_digest(&blueprint->layers[i].diff_id, json_string_value(json_array_get(ids, i)),
                        err) < 0)
            return -1;
    return 0;
}

/* Leaves out what no process could be given. */
static int read_env(struct strings *env, const json_t *pairs, struct wb_error *err) {
    size_t i, total = 0;
    const json_t *pair;
    json_array_foreach(pairs, i, pair) {
        const char *text = json_string_value(pair) ?: "";
        if (*text == '=' || !strchr(text, '=') || strlen(text) != json_string_length(pair))
            continue;
        total += strlen(text) + 1;
        if (total > IMAGE_MAX_ENV)
            return wb_fail(err, WB_TOO_LARGE, "its env is larger than %s",
                           unit_format(WB_UNIT_BYTES, IMAGE_MAX_ENV).text);
        strings_push(env, xstrdup(text));
    }
    return 0;
}

int blueprint_read_config(struct blueprint *blueprint, struct wb_error *err) {
    json_auto_t *config = document_json(&blueprint->config, err);
    if (!config || choice_check_platform(config, err) < 0)
        return -1;
    const json_t *diff_ids = json_object_get(json_object_get(config, "rootfs"), "diff_ids");
    const json_t *env = json_object_get(json_object_get(config, "config"), "Env");
    if (read_diff_ids(blueprint, diff_ids, err) < 0 || read_env(&blueprint->env, env, err) < 0)
        return -1;
    blueprint->digest = digest_of(blueprint->config.data, blueprint->config.size);
    return 0;
}

static bool is_repeat(const struct blueprint *blueprint, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (text_equal(blueprint->layers[i].diff_id.text, blueprint->layers[index].diff_id.text))
            return true;
    return false;
}

static int by_position(const void *left, const void *right) {
    const struct layer *a = *(struct layer *const *)left, *b = *(struct layer *const *)right;
    if (a->blob.position != b->blob.position)
        return a->blob.position < b->blob.position ? -1 : 1;
    return (a > b) - (a < b);
}

size_t blueprint_reading_order(struct blueprint *blueprint, struct layer *order[IMAGE_MAX_LAYERS]) {
    size_t count = 0;
    for (size_t i = 0; i < blueprint->layer_count; i++)
        if (!is_repeat(blueprint, i))
            order[count++] = &blueprint->layers[i];
    qsort(order, count, sizeof *order, by_position);
    return count;
}
