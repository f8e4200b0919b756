/* arena.h: memory for the index. A forked child inherits none of it, so its size does not slow the
 * start of a command. Both kinds come zeroed, or are NULL once the limit is reached. */
#pragma once

#include <stddef.h>

#define ARENA_LIMIT_MIB 192
#define ARENA_MAX_PIECE 512

void *arena_take(size_t size);
void arena_give(void *piece, size_t size);
/* For good. Only the pages that are used cost anything. */
void *arena_take_pages(size_t size);
