#include "volume/arena.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/units.h"

#define SLAB_SIZE MIB

struct piece {
    struct piece *next;
};

static struct piece *spare[ARENA_MAX_PIECE / sizeof(struct piece) + 1]; /* by size in words */
static char *slab;
static size_t slab_left, mapped;

void *arena_take_pages(size_t size) {
    if (mapped + size > ARENA_LIMIT_MIB * MIB)
        return NULL;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    (void)madvise(pages, size, MADV_DONTFORK);
    (void)madvise(pages, size, MADV_NOHUGEPAGE);
    mapped += size;
    return pages;
}

void *arena_take(size_t size) {
    assert(size <= ARENA_MAX_PIECE);
    size = roundup(size, sizeof(struct piece));
    struct piece **list = &spare[size / sizeof(struct piece)], *piece = *list;
    if (piece) {
        *list = piece->next;
        return memset(piece, 0, size);
    }
    if (slab_left < size) {
        slab = arena_take_pages(SLAB_SIZE);
        slab_left = slab ? SLAB_SIZE : 0;
    }
    if (!slab)
        return NULL;
    slab_left -= size;
    return slab + slab_left;
}

void arena_give(void *piece, size_t size) {
    LL_PREPEND(spare[howmany(size, sizeof(struct piece))], (struct piece *)piece);
}
