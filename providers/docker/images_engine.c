/* The engine's calls that several steps make. */
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "providers/docker/images_private.h"

/* No registry can have this name, so nothing is ever pulled from it or pushed to it. */
#define HOST "warmbox.invalid"
#define COMMIT_TIMEOUT_MS HOUR_MS /* the engine says nothing while it packs the layer */
#define MAX_MESSAGE_BYTES MIB
#define MAX_LAYERS 1024

typedef char hash_text[2 * SHA256_DIGEST_LENGTH + 1];

static void hash(hash_text out, const char *bytes, size_t size) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    text_hex(out, SHA256((const unsigned char *)bytes, size, digest), sizeof digest);
}

/* A provider's name need not be one that a repository can have. */
struct images images_of(struct docker_api *api, const atomic_bool *abandoned) {
    struct images images = { .api = api, .abandoned = abandoned };
    const char *owner = docker_api_owner(api);
    hash_text name;
    hash(name, owner, strlen(owner));
    (void)snprintf(images.repository, sizeof images.repository, HOST "/%.16s", name);
    (void)snprintf(images.signature, sizeof images.signature, "made by warmbox for %s", owner);
    return images;
}

struct images_tag images_tag(const struct images *images, const char *kind,
                             const struct buffer *ingredients) {
    struct images_tag tag;
    hash_text name;
    hash(name, buffer_text(ingredients), ingredients->size);
    (void)snprintf(tag.text, sizeof tag.text, "%s:%s-%.32s", images->repository, kind, name);
    return tag;
}

int images_inspect(const struct images *images, const char *name, json_t **image,
                   struct wb_error *err) {
    AUTO_FREE char *escaped = docker_api_escape(name);
    AUTO_FREE char *path = xasprintf("/images/%s/json", escaped);
    struct docker_call call = { .method = "GET", .path = path, .abandoned = images->abandoned };
    if (docker_api_call(images->api, &call, image, err) < 0)
        return -1;
    const char *id = images_text(*image, "Id");
    if (!text_starts(id, "sha256:") || strlen(id) != WB_DIGEST_SIZE - 1)
        return wb_fail(err, WB_SYSTEM, "the Docker engine describes an image without its id");
    return 0;
}

int images_find(const struct images *images, const char *name, json_t **image,
                struct wb_error *err) {
    struct wb_error failure;
    if (images_inspect(images, name, image, &failure) == 0)
        return 1;
    if (failure.code == WB_NOT_FOUND)
        return 0;
    *err = failure;
    return -1;
}

int images_snapshot(const struct images *images, const char *container, const json_t *config,
                    const struct images_tag *tag, struct wb_error *err) {
    AUTO_FREE char *comment = docker_api_escape(images->signature);
    AUTO_FREE char *path = xasprintf("/commit?container=%s&repo=%s&tag=%s&comment=%s", container,
                                     images->repository, strchr(tag->text, ':') + 1, comment);
    struct docker_call call = { .method = "POST",
                                .path = path,
                                .json = config,
                                .timeout_ms = COMMIT_TIMEOUT_MS,
                                .abandoned = images->abandoned };
    return docker_api_call(images->api, &call, NULL, err);
}

struct follower {
    struct wb_fetch *fetch;
    struct buffer pending;
    json_t *layers; /* {id: {current, total}}, of those that are being downloaded, or have been */
};

static uint64_t sum(json_t *layers, const char *key) {
    uint64_t total = 0;
    const char *id;
    json_t *layer;
    json_object_foreach(layers, id, layer) {
        total += (uint64_t)json_integer_value(json_object_get(layer, key));
    }
    return total;
}

static void note_progress(struct follower *follower, const json_t *message) {
    const char *id = images_text(message, "id");
    const char *status = images_text(message, "status");
    json_t *layer = json_object_get(follower->layers, id);
    if (text_equal(status, "Downloading") && json_object_size(follower->layers) < MAX_LAYERS)
        json_object_set(follower->layers, id, json_object_get(message, "progressDetail"));
    else if (text_equal(status, "Download complete") || text_equal(status, "Pull complete"))
        json_object_set(layer, "current", json_object_get(layer, "total"));
    else
        return;
    follower->fetch->total_bytes = sum(follower->layers, "total");
    follower->fetch->done_bytes = sum(follower->layers, "current");
}

/* The status was sent before the work began, so this is the only word of a failure. */
static int take_message(struct follower *follower, size_t size, struct wb_error *err) {
    json_auto_t *message = json_loadb(follower->pending.data, size, 0, NULL);
    const char *detail = images_text(json_object_get(message, "errorDetail"), "message");
    const char *failure = *detail ? detail : images_text(message, "error");
    buffer_consume(&follower->pending, size);
    if (*failure)
        return wb_fail(err, WB_SYSTEM, "%s", failure);
    note_progress(follower, message);
    return 0;
}

static int on_bytes(void *data, const char *bytes, size_t size, struct wb_error *err) {
    struct follower *follower = data;
    struct buffer *pending = &follower->pending;
    buffer_append(pending, bytes, size);
    for (const char *end; (end = memchr(buffer_text(pending), '\n', pending->size));)
        if (take_message(follower, (size_t)(end - pending->data) + 1, err) < 0)
            return -1;
    if (pending->size > MAX_MESSAGE_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "a message of the Docker engine's is over 1 MiB");
    return 0;
}

int images_follow(struct docker_api *api, const struct docker_call *call, struct wb_fetch *fetch,
                  struct wb_error *err) {
    struct follower follower = { .fetch = fetch, .layers = json_object() };
    struct docker_call followed = *call;
    followed.receive = on_bytes;
    followed.data = &follower;
    followed.abandoned = &fetch->abandoned;
    int result =
        docker_api_call(api, &followed, NULL, err) < 0 ? -1 : on_bytes(&follower, "\n", 1, err);
    buffer_done(&follower.pending);
    json_decref(follower.layers);
    return result;
}
