/* origin.h: where an image is read from. Whatever these calls deliver has been verified. */
#pragma once

#include "image/blueprint.h"
#include "image/flow.h"

struct origin;

struct origin_kind {
    int (*describe)(struct origin *origin, struct wb_error *err); /* fills the blueprint */
    /* The bytes as they are stored, unverified. One flow is open at a time. */
    struct flow *(*open)(struct origin *origin, const struct blob *blob, struct wb_error *err);
    void (*free)(struct origin *origin);
};

struct origin {
    const struct origin_kind *kind;
    struct wb_fetch *fetch;
    /* Known from the start, and cheap. For a path it changes when the image does; for a registry
     * it stands for the name. */
    struct digest print;
    struct blueprint blueprint; /* after origin_describe */
};

/* Reads no layer and asks no server. A root folder may not contain `cache_fd`, which may be -1. */
struct origin *origin_new(struct wb_fetch *fetch, int cache_fd, struct wb_error *err);
void origin_release(struct origin **origin); /* accepts NULL */
#define AUTO_ORIGIN __attribute__((cleanup(origin_release)))

int origin_describe(struct origin *origin, struct wb_error *err);

typedef int layer_consumer(struct flow *tar, void *data, struct wb_error *err);
/* Gives `consume` the plain tar, and counts the progress. What it made of the bytes may be trusted
 * only if this succeeds. Fills in a diff id that was unknown. */
int origin_read_layer(struct origin *origin, struct layer *layer, layer_consumer *consume,
                      void *data, struct wb_error *err);

/* For the kinds of origin. The first two take `fd`. */

struct origin *layout_origin(struct wb_fetch *fetch, int fd, struct wb_error *err);
struct origin *root_origin(struct wb_fetch *fetch, int fd, int cache_fd, struct wb_error *err);
struct origin *registry_origin(struct wb_fetch *fetch);

json_t *origin_read_json(struct origin *origin, const struct blob *blob, struct wb_error *err);
/* Fills the blueprint, from the descriptor of an index or a manifest, or from the thing itself. */
int origin_follow_descriptor(struct origin *origin, const json_t *descriptor, struct wb_error *err);
int origin_follow_manifest(struct origin *origin, json_t *manifest, struct wb_error *err);
int origin_read_config(struct origin *origin, const struct blob *config, struct wb_error *err);
