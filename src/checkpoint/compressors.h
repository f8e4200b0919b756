/* compressors.h: a few zstd contexts that threads take in turn, which bounds both their memory and
 * the cores that compress at once. */
#pragma once

#include <zstd.h>

struct compressors;

struct compressors *compressors_new(void);
void compressors_free(struct compressors *compressors);
/* Blocks until one is free. Wait for nothing else before returning it. */
ZSTD_CCtx *compressors_take(struct compressors *compressors);
void compressors_return(struct compressors *compressors, ZSTD_CCtx *compressor);
