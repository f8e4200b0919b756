#include "checkpoint/compressors.h"

#include <uv.h>

#include "base/memory.h"

#define COUNT 8

struct compressors {
    uv_sem_t available;
    uv_mutex_t lock;
    ZSTD_CCtx *idle[COUNT]; /* a stack, since one takes its memory only when it is first used */
    size_t idle_count;
};

struct compressors *compressors_new(void) {
    struct compressors *compressors = NEW(struct compressors);
    (void)uv_sem_init(&compressors->available, 0);
    (void)uv_mutex_init(&compressors->lock);
    for (size_t i = 0; i < COUNT; i++) {
        ZSTD_CCtx *compressor = ZSTD_createCCtx();
        if (!compressor)
            abort(); /* out of memory: see base/memory.h */
        compressors_return(compressors, compressor);
    }
    return compressors;
}

void compressors_free(struct compressors *compressors) {
    for (size_t i = 0; i < COUNT; i++)
        (void)ZSTD_freeCCtx(compressors->idle[i]);
    uv_sem_destroy(&compressors->available);
    uv_mutex_destroy(&compressors->lock);
    free(compressors);
}

ZSTD_CCtx *compressors_take(struct compressors *compressors) {
    uv_sem_wait(&compressors->available);
    uv_mutex_lock(&compressors->lock);
    ZSTD_CCtx *compressor = compressors->idle[--compressors->idle_count];
    uv_mutex_unlock(&compressors->lock);
    return compressor;
}

void compressors_return(struct compressors *compressors, ZSTD_CCtx *compressor) {
    uv_mutex_lock(&compressors->lock);
    compressors->idle[compressors->idle_count++] = compressor;
    uv_mutex_unlock(&compressors->lock);
    uv_sem_post(&compressors->available);
}
