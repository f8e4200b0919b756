/* cache.h: the nodes that saves have used lately. For any thread.
 *
 * All tenants share it, since only whoever has a node can ask for it by its hash. */
#pragma once

#include "checkpoint/node.h"

struct cache;

struct cache *cache_new(void);
void cache_free(struct cache *cache);
void cache_put(struct cache *cache, const struct node *node);
/* Sets the level and the body of an empty node that has its id. */
bool cache_get(struct cache *cache, struct node *node);
