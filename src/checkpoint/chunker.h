/* chunker.h: cuts a large file into extents, at places that its contents choose.
 *
 * An extent neither begins nor ends with a zero, and a hole counts as zeros. So the result depends
 * only on the file's bytes, and a long run of zeros costs nothing. */
#pragma once

#include "checkpoint/builder.h"

/* Set the first two fields and zero the rest. */
struct chunker {
    struct builder *builder;
    const char *path;
    struct buffer window; /* what has not been cut */
    uint64_t offset;      /* of the window in the file */
};

void chunker_done(struct chunker *chunker);
#define AUTO_CHUNKER __attribute__((cleanup(chunker_done)))

/* Pieces ascend. */
int chunker_add(struct chunker *chunker, struct entry_piece piece, struct wb_error *err);
int chunker_finish(struct chunker *chunker, struct wb_error *err);
