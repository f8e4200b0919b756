/* images_private.h: the steps from a name to a fitted image.
 *
 *     base ──fit──▶ fitted ──setup──▶ set-up ──fit──▶ fitted
 *
 * What a step makes is tagged in a repository of the owner's, by a hash of what went into it. The
 * set-up image's tag leaves the agent out, so a new agent costs a fitting and no new setup. */
#pragma once

#include <sys/types.h>

#include "providers/docker/images.h"

#define IMAGES_FROM_LABEL "warmbox.from" /* the id of the image that it was made from */
/* It marks the container of a fitting, in place of the owner's label, which marks sandboxes. */
#define IMAGES_FITTING_LABEL "warmbox.fitting"

struct images {
    struct docker_api *api;
    const atomic_bool *abandoned;
    char repository[48];
    char signature[128]; /* our commits' comment: unlike labels, a user's image does not inherit it
                          */
};

struct images_tag {
    char text[160]; /* REPOSITORY:KIND-HASH */
};

/* images_engine.c */

struct images images_of(struct docker_api *api, const atomic_bool *abandoned);
struct images_tag images_tag(const struct images *images, const char *kind,
                             const struct buffer *ingredients);
/* `name` is any that the engine knows, or an id. */
int images_inspect(const struct images *images, const char *name, json_t **image,
                   struct wb_error *err);
/* The same, but it returns 1 if the engine has the image, and 0 if not. */
int images_find(const struct images *images, const char *name, json_t **image,
                struct wb_error *err);
/* Makes `container` the image `tag`, with `config` over the container's own. */
int images_snapshot(const struct images *images, const char *container, const json_t *config,
                    const struct images_tag *tag, struct wb_error *err);
/* Makes a call whose reply is a stream of messages, and fails if one of them is an error. */
int images_follow(struct docker_api *api, const struct docker_call *call, struct wb_fetch *fetch,
                  struct wb_error *err);

static inline const char *images_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* images_base.c: gets the image that `fetch` names, unless the engine has it, and inspects it. */
int images_get_base(const struct images *images, struct wb_fetch *fetch, json_t **base,
                    struct wb_error *err);
/* images_pull.c */
int images_pull(const struct images *images, struct wb_fetch *fetch, struct wb_error *err);
/* images_fit.c: `shell` is `user`'s, or NULL for the best that the image has. */
int images_fit(const struct images *images, const char *from, const char *shell,
               char id[WB_DIGEST_SIZE], struct wb_error *err);

/* images_tar.c. Each entry is a folder, unless it has `bytes` or a `link`. */

struct images_entry {
    const char *path;
    mode_t mode;
    uid_t owner;
    const char *bytes;
    size_t size;
    const char *link;
};

/* `entries` ends with one that has no path. The same entries give the same bytes. */
void images_pack(struct buffer *tar, const struct images_entry *entries);
/* Makes the call with `tar` as its body. */
int images_send(const struct images *images, const char *method, const char *path,
                const struct buffer *tar, struct wb_error *err);
/* Follows links within the container. Appends nothing if no plain file is there. */
int images_read_file(const struct images *images, const char *container, const char *path,
                     struct buffer *out, struct wb_error *err);
