/* object.h: the unit of storage, which is named by its hash. For any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <zstd.h>

#include <warmbox/error.h>

#include "base/buffer.h"

#define OBJECT_FORMAT 1
#define OBJECT_MAX_SIZE ((size_t)512 * 1024) /* of a body */
#define OBJECT_HEX_SIZE ((size_t)64)

/* A node's kind is OBJECT_NODE plus its level. The hash covers the kind, so that no file's contents
 * can pass for a node. */
enum { OBJECT_CONTENTS, OBJECT_NODE };

struct object_id {
    unsigned char bytes[32];
};

struct object_hex {
    char text[OBJECT_HEX_SIZE + 1];
};

struct object_id object_identify(unsigned kind, const void *body, size_t size);
/* 64 evenly spread bits that depend on nothing but the arguments. */
uint64_t object_draw(const char *text, uint64_t number);
bool object_equal(const struct object_id *a, const struct object_id *b);
struct object_hex object_hex(const struct object_id *id);
int object_parse(struct object_id *id, const char *hex, struct wb_error *err);
/* Fails with WB_CHECKPOINT_LOST. `how` is "missing" or "damaged". */
int object_lost(struct wb_error *err, const char *hex, const char *how);

/* Appends the stored form. */
void object_seal(ZSTD_CCtx *compressor, unsigned kind, const char *body, size_t size,
                 struct buffer *out);
/* Replaces `body` with that of a stored form, and returns its kind, if it matches `id`. */
int object_unseal(ZSTD_DCtx *decompressor, const struct object_id *id, const struct buffer *stored,
                  struct buffer *body, struct wb_error *err);
