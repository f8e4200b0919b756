/* layout.c: an OCI layout, in a folder or an archive, and what `docker save` writes. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/image_name.h"
#include "image/bundle.h"
#include "image/choice.h"
#include "image/origin.h"

#define OCI_INDEX "index.json"
#define SAVED_INDEX "manifest.json"

struct layout {
    struct origin origin;
    int fd;
    struct bundle *bundle; /* of an archive, once it is described */
};

static struct layout *layout_of(struct origin *origin) {
    return CONTAINER_OF(origin, struct layout, origin);
}

static void free_layout(struct origin *origin) {
    struct layout *layout = layout_of(origin);
    bundle_free(layout->bundle);
    fd_release(&layout->fd);
    free(layout);
}

static struct flow *open_file(struct origin *origin, const struct blob *blob,
                              struct wb_error *err) {
    AUTO_FD int fd =
        openat(layout_of(origin)->fd, blob->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ENOENT)
        wb_fail(err, WB_NOT_FOUND, "it is missing from the layout");
    else if (fd < 0 || fstat(fd, &status) < 0)
        wb_fail_errno(err, "cannot open it");
    else if (!S_ISREG(status.st_mode))
        wb_fail(err, WB_INVALID, "it is not a regular file");
    else
        return flow_of_file(fd_take(&fd), origin->fetch);
    return NULL;
}

static struct flow *open_member(struct origin *origin, const struct blob *blob,
                                struct wb_error *err) {
    return bundle_open(layout_of(origin)->bundle, blob->path, err);
}

static int describe_oci(struct origin *origin, struct wb_error *err) {
    json_auto_t *index = origin_read_json(origin, &(struct blob){ .path = OCI_INDEX }, err);
    if (!index)
        return -1;
    const json_t *chosen =
        choice_by_name(json_object_get(index, "manifests"), origin->fetch->name->choice, err);
    return chosen ? origin_follow_descriptor(origin, chosen, err) : -1;
}

/* A member's name is often its digest: blobs/sha256/HEX, or HEX.json for a config. */
static struct digest digest_in_name(const char *path) {
    static const char blobs[] = "blobs/sha256/";
    bool is_blob = text_starts(path, blobs);
    const char *hex = is_blob ? path + strlen(blobs) : path;
    struct digest digest;
    int length = snprintf(digest.text, sizeof digest.text, DIGEST_PREFIX "%.64s", hex);
    bool named = digest_is_valid(digest.text) &&
                 text_equal(hex + length - strlen(DIGEST_PREFIX), is_blob ? "" : ".json");
    return named ? digest : (struct digest){ "" };
}

static struct blob saved_blob(const struct bundle *bundle, const json_t *path) {
    struct blob blob = { 0 };
    TEXT_COPY(blob.path, json_string_value(path) ?: "");
    bundle_locate(bundle, &blob);
    blob.digest = digest_in_name(blob.path);
    return blob;
}

static int describe_saved(struct origin *origin, struct wb_error *err) {
    const struct bundle *bundle = layout_of(origin)->bundle;
    json_auto_t *images = origin_read_json(origin, &(struct blob){ .path = SAVED_INDEX }, err);
    const json_t *chosen = images ? choice_by_name(images, origin->fetch->name->choice, err) : NULL;
    const json_t *layers = json_object_get(chosen, "Layers");
    if (!chosen || blueprint_count_layers(&origin->blueprint, layers, err) < 0)
        return -1;
    for (size_t i = 0; i < origin->blueprint.layer_count; i++)
        origin->blueprint.layers[i].blob = saved_blob(bundle, json_array_get(layers, i));
    struct blob config = saved_blob(bundle, json_object_get(chosen, "Config"));
    return origin_read_config(origin, &config, err);
}

/* Since version 25, Docker writes both indexes. Its own lists only what the archive holds. */
static int describe_archive(struct origin *origin, struct wb_error *err) {
    struct layout *layout = layout_of(origin);
    layout->bundle = bundle_new(layout->fd, origin->fetch, err);
    if (!layout->bundle)
        return -1;
    if (bundle_has(layout->bundle, SAVED_INDEX))
        return describe_saved(origin, err);
    if (!bundle_has(layout->bundle, OCI_INDEX))
        return wb_fail(err, WB_INVALID,
                       "it has neither " SAVED_INDEX " nor " OCI_INDEX ", so it is not from "
                       "`docker save` or an OCI archive; if it is a root file system, unpack it");
    if (describe_oci(origin, err) < 0)
        return -1;
    for (size_t i = 0; i < origin->blueprint.layer_count; i++)
        bundle_locate(layout->bundle, &origin->blueprint.layers[i].blob);
    return 0;
}

static const struct origin_kind folder_kind = { describe_oci, open_file, free_layout };
static const struct origin_kind archive_kind = { describe_archive, open_member, free_layout };

/* A folder's documents are quick to read. To reach an archive's may take reading all of it. */
static int take_print(struct layout *layout, struct wb_error *err) {
    struct origin *origin = &layout->origin;
    struct stat file;
    if (fstat(layout->fd, &file) < 0)
        return wb_fail_errno(err, "cannot examine it");
    if (S_ISREG(file.st_mode)) {
        origin->kind = &archive_kind;
        origin->print = digest_printf("archive %ju %jd %jd.%ld %s:%s", (uintmax_t)file.st_ino,
                                      (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec,
                                      file.st_ctim.tv_nsec, origin->fetch->name->path,
                                      origin->fetch->name->choice);
        return 0;
    }
    int result = origin_describe(origin, err);
    origin->print = origin->blueprint.digest;
    return result;
}

struct origin *layout_origin(struct wb_fetch *fetch, int fd, struct wb_error *err) {
    struct layout *layout = NEW(struct layout);
    struct origin *origin = &layout->origin;
    origin->kind = &folder_kind;
    origin->fetch = fetch;
    layout->fd = fd;
    if (take_print(layout, err) < 0)
        origin_release(&origin);
    return origin;
}
