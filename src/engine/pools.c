/* Keeps providers and pools in step with the config. */
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/scope.h"
#include "engine/private.h"

struct site *site_find(const struct engine *engine, const char *name) {
    struct site *site;
    LL_FOREACH(engine->sites, site)
        if (text_equal(site->name, name))
            break;
    return site;
}

struct pool *pool_of(const struct fleet_pool *stock) {
    return CONTAINER_OF(stock, struct pool, stock);
}

struct pool *pool_find(const struct engine *engine, const char *template, const char *provider) {
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        struct pool *pool = pool_of(stock);
        if (!pool->retired && text_equal(pool->template, template) &&
            text_equal(pool->site->name, provider))
            return pool;
    }
    return NULL;
}

static int open_site(struct engine *engine, const struct provider_config *wanted,
                     struct wb_error *err) {
    struct site *site = site_find(engine, wanted->name);
    if (site && (!text_equal(site->type, wanted->type) || site->storage != wanted->storage))
        return wb_fail(err, WB_INVALID, "it is still open with other settings: restart the daemon");
    if (site)
        return 0;
    struct wb_provider_context context = { .loop = engine->options.loop,
                                           .state_dir = engine->config->state_dir,
                                           .deployment = engine->options.deployment,
                                           .only_to_destroy = engine->options.purging };
    struct wb_provider *provider = engine->options.open_provider(&context, wanted, err);
    if (!provider)
        return -1;
    site = NEW(struct site);
    site->engine = engine;
    site->provider = provider;
    site->storage = wanted->storage;
    TEXT_COPY(site->name, wanted->name);
    TEXT_COPY(site->type, wanted->type);
    LL_PREPEND(engine->sites, site);
    return 0;
}

static void close_sites_before(struct engine *engine, const struct site *kept) {
    while (engine->sites != kept) {
        struct site *site = engine->sites;
        engine->sites = site->next;
        site->provider->vtable->close(site->provider);
        strings_done(&site->departed);
        free(site);
    }
}

static int check_caps(const struct engine *engine, const struct config *config,
                      const struct template_config *template, struct wb_error *err) {
    for (char **name = template->providers.items; *name; name++) {
        const struct wb_capabilities *can = &site_find(engine, *name)->provider->can;
        unsigned demanded = template->written_caps & ~config_provider(config, *name)->unenforced;
        for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
            if (can->caps[cap] == WB_CAP_ABSENT && demanded & WB_CAP_BIT(cap))
                return wb_fail(err, WB_UNSUPPORTED,
                               "templates.%s.limits.%s: provider %s cannot enforce it: remove it, "
                               "or list it in providers.%s.unenforced",
                               template->name, wb_caps[cap].name, *name, *name);
    }
    return 0;
}

static int check_gates(const struct engine *engine, const struct template_config *template,
                       struct wb_error *err) {
    size_t asked = template->read.count + template->write.count + template->egress.count +
                   template->credentials.count;
    for (char **name = template->providers.items; *name && asked > 0; name++)
        if (!site_find(engine, *name)->provider->can.isolated)
            return wb_fail(err, WB_UNSUPPORTED,
                           "templates.%s: provider %s cannot enforce read, write, egress or "
                           "credentials",
                           template->name, *name);
    return 0;
}

/* All that can fail, before anything changes. */
static int prepare(struct engine *engine, const struct config *config, struct wb_error *err) {
    for (size_t i = 0; i < config->provider_count; i++)
        if (open_site(engine, &config->providers[i], err) < 0)
            return wb_explain(err, "provider %s", config->providers[i].name);
    for (size_t i = 0; i < config->template_count; i++)
        if (check_caps(engine, config, &config->templates[i], err) < 0 ||
            check_gates(engine, &config->templates[i], err) < 0)
            return -1;
    return 0;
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
    fleet_add_pool(&site->engine->fleet, &pool->stock);
    return pool;
}

static void retire(struct pool *pool) {
    pool->retired = true;
    pool->stock.target = 0;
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
    return template && text_equal(template->digest, pool->digest) &&
           knows_what_can_change(pool, config, template) &&
           text_index(pool->site->name, (const char *const *)template->providers.items) >= 0;
}

static void stock_template(struct engine *engine, const struct config *config,
                           const struct template_config *template) {
    for (char **name = template->providers.items; *name; name++) {
        struct pool *pool = pool_find(engine, template->name, *name);
        if (!pool || !is_current(pool, config)) {
            struct pool *outdated = pool;
            pool = pool_new(site_find(engine, *name), config, template);
            pool->ailing = outdated && outdated->ailing;
        }
        pool->start_timeout_ms = template->start_timeout_ms;
        pool->stock.target = engine->options.purging ? 0 : template->pool_min;
        pool->stock.max_starting = template->pool_max_starting;
        pool->stock.retry_at = 0; /* whoever reloads may have mended the cause */
    }
}

int pools_configure(struct engine *engine, const struct config *config, struct wb_error *err) {
    const struct site *opened_before = engine->sites;
    if (prepare(engine, config, err) < 0) {
        close_sites_before(engine, opened_before);
        return -1;
    }
    engine->fleet.queue_limit = config->queue_size;
    for (size_t i = 0; i < config->provider_count; i++)
        site_find(engine, config->providers[i].name)->room.capacity =
            config->providers[i].max_sandboxes;
    for (size_t i = 0; i < config->template_count; i++)
        stock_template(engine, config, &config->templates[i]);
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock)
        if (!is_current(pool_of(stock), config))
            retire(pool_of(stock));
    return 0;
}

void pools_retire(struct engine *engine) {
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock)
        retire(pool_of(stock));
}

void pools_collect(struct engine *engine) {
    struct fleet_pool *stock, *next;
    DL_FOREACH_SAFE(engine->fleet.pools, stock, next) {
        struct pool *pool = pool_of(stock);
        if (!pool->retired || pool->sandboxes > 0 || !fleet_remove_pool(&engine->fleet, stock))
            continue;
        free(pool->start);
        free(pool->ready);
        strings_done(&pool->env);
        strings_done(&pool->spec.read);
        strings_done(&pool->spec.write);
        strings_done(&pool->spec.changeable);
        free(pool);
    }
}

void pools_free(struct engine *engine) {
    pools_collect(engine);
    close_sites_before(engine, NULL);
}
