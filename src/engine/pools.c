/* Keeps the pools in step with the config.
 *
 * A template has one pool at each of its providers. While a new one waits for its image, it is the
 * `successor` of the old one, which goes on serving. */
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/scope.h"
#include "engine/private.h"

struct pool *pool_of(const struct fleet_pool *stock) {
    return CONTAINER_OF(stock, struct pool, stock);
}

struct pool *pool_find(const struct engine *engine, const char *template, const char *provider) {
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        struct pool *pool = pool_of(stock);
        if (!pool->retired && !pool->is_successor && text_equal(pool->template, template) &&
            text_equal(pool->site->name, provider))
            return pool;
    }
    return NULL;
}

static struct strings changeable_for(const struct config *config,
                                     const struct template_config *template) {
    struct strings paths = { 0 };
    if (template->read.count + template->write.count > 0)
        scope_list_writable(config, &paths);
    return paths;
}

static struct pool *pool_new(struct site *site, const struct config *config,
                             const struct template_config *template) {
    struct pool *pool = NEW(struct pool);
    *pool = (struct pool){
        .stock.site = &site->room,
        .site = site,
        .start = template->start ? xstrdup(template->start) : NULL,
        .ready = template->ready ? xstrdup(template->ready) : NULL,
        .spec = { .limits = template->limits, .changeable = changeable_for(config, template) },
    };
    TEXT_COPY(pool->template, template->name);
    TEXT_COPY(pool->digest, template->digest);
    strings_extend(&pool->env, template->env.items);
    strings_extend(&pool->spec.read, template->read.items);
    strings_extend(&pool->spec.write, template->write.items);
    if (template->image.kind != IMAGE_NONE || site->provider->can.always_fetches)
        build_new(pool, template);
    fleet_add_pool(&site->engine->fleet, &pool->stock);
    return pool;
}

static void retire(struct pool *pool) {
    if (!pool || pool->retired)
        return;
    pool->retired = true;
    pool->successor = NULL;
    pool->stock.target = 0;
    pool->stock.sizing = NULL;
    pool->stock.probes = false;
    if (pool->build)
        build_stop(pool->build);
}

static bool knows_what_can_change(const struct pool *pool, const struct config *config,
                                  const struct template_config *template) {
    AUTO_STRINGS struct strings paths = changeable_for(config, template);
    bool same = paths.count == pool->spec.changeable.count;
    for (size_t i = 0; same && i < paths.count; i++)
        same = text_equal(paths.items[i], pool->spec.changeable.items[i]);
    return same;
}

static bool is_current(const struct pool *pool, const struct config *config) {
    const struct template_config *template = config_template(config, pool->template);
    return text_equal(template->digest, pool->digest) &&
           knows_what_can_change(pool, config, template);
}

/* It must not hand out a host path that the template has lost. */
static bool may_stand_in(const struct pool *pool, const struct config *config,
                         const struct template_config *template) {
    const struct scope held = { pool->spec.read, pool->spec.write };
    return pool->stock.image == IMAGE_AT_HAND &&
           (held.read.count + held.write.count == 0 ||
            (!scope_excess(&held, &(struct scope){ template->read, template->write }) &&
             knows_what_can_change(pool, config, template)));
}

/* A name can come to mean another image, so one that was built is looked up again. */
static bool is_outdated(const struct pool *pool, const struct config *config,
                        const struct template_config *template) {
    return !is_current(pool, config) ||
           (template->image.kind != IMAGE_NONE && pool->stock.image == IMAGE_AT_HAND);
}

static struct pool *renew(struct pool *serving, struct site *site, const struct config *config,
                          const struct template_config *template) {
    struct pool *fresh = pool_new(site, config, template);
    if (!serving)
        return fresh;
    fresh->ailing = serving->ailing;
    retire(serving->successor);
    serving->successor = fresh;
    fresh->is_successor = fresh->build && may_stand_in(serving, config, template);
    if (fresh->is_successor)
        return serving;
    retire(serving);
    return fresh;
}

static void tune(struct pool *pool, const struct template_config *template) {
    pool->start_timeout_ms = template->start_timeout_ms;
    sizer_follow(pool, template);
    pool->stock.max_starting = template->pool_max_starting;
    pool->stock.probes = template->providers.count > 1;
    pool->stock.retry_at = 0; /* whoever reloads may have mended the cause */
    if (pool->stock.image != IMAGE_AT_HAND)
        build_again(pool->build);
}

static void stock_template(struct engine *engine, const struct config *config,
                           const struct template_config *template) {
    for (char **name = template->providers.items; *name; name++) {
        struct pool *pool = pool_find(engine, template->name, *name);
        if (!pool || is_outdated(pool->successor ?: pool, config, template))
            pool = renew(pool, site_find(engine, *name), config, template);
        for (; pool; pool = pool->successor)
            tune(pool, template);
    }
}

static bool is_listed(const struct pool *pool, const struct config *config) {
    const struct template_config *template = config_template(config, pool->template);
    return template &&
           text_index(pool->site->name, (const char *const *)template->providers.items) >= 0;
}

int pools_configure(struct engine *engine, const struct config *config, struct wb_error *err) {
    if (sites_configure(engine, config, err) < 0)
        return -1;
    engine->fleet.queue_limit = config->queue_size;
    for (size_t i = 0; i < config->template_count && !engine->options.purging; i++)
        stock_template(engine, config, &config->templates[i]);
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock)
        if (!is_listed(pool_of(stock), config))
            retire(pool_of(stock));
    builds_wake(engine);
    return 0;
}

void pool_take_over(struct pool *pool) {
    struct engine *engine = pool->site->engine;
    struct pool *serving = pool_find(engine, pool->template, pool->site->name);
    if (serving == pool)
        return;
    serving->successor = NULL;
    pool->is_successor = false;
    if (serving->stock.image == IMAGE_AT_HAND && is_current(serving, engine->config) &&
        text_equal(serving->spec.image, pool->spec.image)) {
        retire(pool);
        return;
    }
    retire(serving);
    claims_reconsider(engine);
}

void pools_retire(struct engine *engine) {
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock)
        retire(pool_of(stock));
}

static void pool_free(struct pool *pool) {
    if (pool->build) {
        pool->site->untidy = true;
        pool->site->image_turnover++;
    }
    build_free(pool->build);
    free(pool->start);
    free(pool->ready);
    strings_done(&pool->env);
    strings_done(&pool->spec.read);
    strings_done(&pool->spec.write);
    strings_done(&pool->spec.changeable);
    free(pool);
}

void pools_collect(struct engine *engine) {
    struct fleet_pool *stock, *next;
    DL_FOREACH_SAFE(engine->fleet.pools, stock, next) {
        struct pool *pool = pool_of(stock);
        if (pool->retired && pool->sandboxes == 0 && !build_is_fetching(pool->build) &&
            fleet_remove_pool(&engine->fleet, stock))
            pool_free(pool);
    }
}
