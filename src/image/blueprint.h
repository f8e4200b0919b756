/* blueprint.h: what an image consists of, as its manifest and its config say. */
#pragma once

#include <jansson.h>

#include <warmbox/error.h>

#include "base/buffer.h"
#include "image/cache.h"
#include "image/digest.h"

#define BLOB_PATH_SIZE 256

struct blob {
    struct digest digest;      /* "" where the source does not give it */
    uint64_t size;             /* exact if there is a digest, and otherwise only for progress */
    char path[BLOB_PATH_SIZE]; /* in a layout or an archive */
    size_t position;           /* in an archive, which is best read from front to back */
    bool is_manifest;          /* or an index */
};

struct layer {
    struct blob blob;
    struct digest diff_id; /* of the plain tar; "" for a root folder, until it has been read */
};

struct blueprint {
    struct digest digest; /* of the config; for a root folder, its fingerprint */
    struct buffer config; /* empty for a root folder */
    struct strings env;
    struct layer layers[IMAGE_MAX_LAYERS];
    size_t layer_count;
};

void blueprint_done(struct blueprint *blueprint);

/* Fails unless `layers` is a list that an image may have. */
int blueprint_count_layers(struct blueprint *blueprint, const json_t *layers, struct wb_error *err);
int blueprint_read_manifest(struct blueprint *blueprint, const json_t *manifest,
                            struct blob *config, struct wb_error *err);
/* Reads `config`, once the layers are counted. */
int blueprint_read_config(struct blueprint *blueprint, struct wb_error *err);
/* Fills `order` with each distinct layer, in the order that is quickest to read. Returns how many.
 */
size_t blueprint_reading_order(struct blueprint *blueprint, struct layer *order[IMAGE_MAX_LAYERS]);

int blob_of_descriptor(struct blob *blob, const json_t *descriptor, struct wb_error *err);
json_t *document_json(const struct buffer *text, struct wb_error *err);
/* A member that is a string, or "". Accepts any `object`, and NULL. */
const char *document_text(const json_t *object, const char *key);
