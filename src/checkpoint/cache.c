#include "checkpoint/cache.h"

#include <string.h>
#include <uthash.h>
#include <uv.h>

#include "base/memory.h"
#include "base/units.h"

#define MAX_BYTES (4 * MIB)

struct cached {
    struct object_id id;
    unsigned level;
    size_t size;
    UT_hash_handle hh;
    char body[];
};

struct cache {
    uv_mutex_t lock;
    struct cached *nodes; /* from the least recently used */
    size_t bytes;
};

struct cache *cache_new(void) {
    struct cache *cache = NEW(struct cache);
    (void)uv_mutex_init(&cache->lock);
    return cache;
}

static void shrink(struct cache *cache, size_t bytes) {
    for (struct cached *oldest = cache->nodes, *next; oldest && cache->bytes > bytes;
         oldest = next) {
        next = oldest->hh.next;
        HASH_DEL(cache->nodes, oldest); /* NOLINT(clang-analyzer-core.NullDereference) */
        cache->bytes -= sizeof *oldest + oldest->size;
        free(oldest);
    }
}

void cache_free(struct cache *cache) {
    shrink(cache, 0);
    uv_mutex_destroy(&cache->lock);
    free(cache);
}

static struct cached *touch(struct cache *cache, const struct object_id *id) {
    struct cached *cached;
    HASH_FIND(hh, cache->nodes, id, sizeof *id, cached);
    if (cached) {
        HASH_DEL(cache->nodes, cached);
        HASH_ADD(hh, cache->nodes, id, sizeof *id, cached);
    }
    return cached;
}

void cache_put(struct cache *cache, const struct node *node) {
    uv_mutex_lock(&cache->lock);
    if (!touch(cache, &node->id)) {
        struct cached *cached = xcalloc(1, sizeof *cached + node->body.size);
        *cached = (struct cached){ .id = node->id, .level = node->level, .size = node->body.size };
        memcpy(cached->body, node->body.data, cached->size);
        HASH_ADD(hh, cache->nodes, id, sizeof cached->id, cached);
        cache->bytes += sizeof *cached + cached->size;
        shrink(cache, MAX_BYTES);
    }
    uv_mutex_unlock(&cache->lock);
}

bool cache_get(struct cache *cache, struct node *node) {
    uv_mutex_lock(&cache->lock);
    const struct cached *cached = touch(cache, &node->id);
    if (cached) {
        node->level = cached->level;
        buffer_append(&node->body, cached->body, cached->size);
    }
    uv_mutex_unlock(&cache->lock);
    return cached != NULL;
}
