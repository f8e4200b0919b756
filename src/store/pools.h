/* pools.h: what is kept of a pool across restarts. The calls have the contract of store.h's. */
#pragma once

#include <jansson.h>

#include "core/sizing.h"
#include "store/redis.h"

enum pool_setting { POOL_MIN, POOL_MAX, POOL_DISABLED, POOL_SETTINGS };

extern const char *const pool_setting_names[POOL_SETTINGS + 1];

/* A setting that was changed at run time. A zeroed one is not in force. */
struct override {
    uint64_t value;
    uint64_t until; /* Unix milliseconds, or NEVER */
};

struct overrides {
    struct override of[POOL_SETTINGS];
};

enum pool_shelf { SHELF_OVERRIDES, SHELF_LESSONS };

json_t *overrides_encode(const struct overrides *overrides);
struct overrides overrides_decode(const json_t *encoded);
json_t *lessons_encode(const struct lessons *lessons);
/* On failure there is nothing to release. */
int lessons_decode(struct lessons *lessons, const json_t *encoded);

/* `entries` is an object, by pool: the whole shelf after a read, and empty after a write. */
typedef void pools_done(void *data, const struct wb_error *error, json_t *entries);

/* Lessons are each node's own. A null entry is removed. `done` may be NULL. */
void pools_write(struct redis *redis, enum pool_shelf shelf, const char *node, json_t *entries,
                 pools_done *done, void *data);
void pools_read(struct redis *redis, enum pool_shelf shelf, const char *node, pools_done *done,
                void *data);
