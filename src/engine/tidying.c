/* Has each provider remove the images that no pool needs. */
#include <utlist.h>

#include "base/memory.h"
#include "engine/private.h"
#include "loop/log.h"

static void on_collected(struct wb_provider_op *op) {
    struct site *site = CONTAINER_OF(op, struct site, collect_op);
    if (op->error.code) {
        log_warn("cannot remove unused images", "provider", site->name, "error", op->error.message);
        site->engine->trouble = op->error;
    }
    site->untidy |= op->error.code == WB_UNAVAILABLE;
    site->collecting = false;
    strings_done(&site->kept_images);
    builds_wake(site->engine);
}

/* Until a pool has its image, nobody knows which of the cached ones that is. */
static int list_needed(const struct site *site, struct strings *images) {
    const struct fleet_pool *stock;
    DL_FOREACH(site->engine->fleet.pools, stock) {
        const struct pool *pool = pool_of(stock);
        if (pool->site == site && stock->image != IMAGE_AT_HAND)
            return -1;
        if (pool->site == site && *pool->spec.image)
            strings_push(images, xstrdup(pool->spec.image));
    }
    return 0;
}

void tidying_begin(struct site *site) {
    struct wb_provider *provider = site->provider;
    AUTO_STRINGS struct strings needed = { 0 };
    if (!site->untidy || site->collecting || site->room.down || !provider->vtable->collect ||
        list_needed(site, &needed) < 0)
        return;
    site->untidy = false;
    site->collecting = true;
    site->kept_images = strings_take(&needed);
    site->collect_op = (struct wb_provider_op){ .done = on_collected };
    provider->vtable->collect(provider, &site->collect_op, &site->kept_images);
}
