/* Keeps each pool's sizing fed with time, its bounds up to date, and its lessons in the store. */
#include "engine/sizer.h"

#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/units.h"

#define TICK_MS SECOND_MS
#define SAVE_MS (10 * SECOND_MS)

static double steady_seconds(void) {
    return (double)clock_steady_ms() / SECOND_MS;
}

struct demand *demand_find(const struct sizer *sizer, const char *template, const char *provider) {
    AUTO_FREE char *name = xasprintf("%s %s", template, provider);
    struct demand *demand;
    HASH_FIND_STR(sizer->demands, name, demand);
    return demand;
}

void sizer_follow(struct pool *pool, const struct template_config *template) {
    struct sizer *sizer = pool->site->engine->sizer;
    struct sizing_terms terms = { template->pool_min, template->pool_max, template->pool_hit_rate };
    struct demand *demand = demand_find(sizer, pool->template, pool->site->name);
    if (!demand) {
        demand = NEW(struct demand);
        demand->name = xasprintf("%s %s", pool->template, pool->site->name);
        sizing_init(&demand->sizing, terms, steady_seconds());
        HASH_ADD_KEYPTR(hh, sizer->demands, demand->name, (unsigned)strlen(demand->name), demand);
    }
    demand->configured = terms;
    pool->stock.sizing = &demand->sizing;
}

/* A bound that was overridden outranks the other one. */
static struct sizing_terms terms_of(const struct demand *demand) {
    const struct override *min = &demand->overrides.of[POOL_MIN];
    const struct override *max = &demand->overrides.of[POOL_MAX];
    struct sizing_terms terms = demand->configured;
    if (min->until) {
        terms.min = min->value;
        terms.max = MAX(terms.max, terms.min);
    }
    if (max->until) {
        terms.max = max->value;
        terms.min = MIN(terms.min, terms.max);
    }
    return terms;
}

void sizer_apply(struct engine *engine) {
    uint64_t now = clock_unix_ms();
    bool choices_changed = false;
    struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        if (!stock->sizing)
            continue;
        struct demand *demand = CONTAINER_OF(stock->sizing, struct demand, sizing);
        struct override *overrides = demand->overrides.of;
        for (enum pool_setting setting = 0; setting < POOL_SETTINGS; setting++)
            if (overrides[setting].until <= now)
                overrides[setting] = (struct override){ 0 };
        demand->sizing.terms = terms_of(demand);
        choices_changed |= stock->disabled != (overrides[POOL_DISABLED].value != 0);
        stock->disabled = overrides[POOL_DISABLED].value != 0;
        if (fleet_retarget(stock))
            planner_wake(engine);
    }
    if (choices_changed) {
        claims_reconsider(engine);
        planner_wake(engine);
    }
}

static void save_lessons(struct engine *engine, bool even_without_claims) {
    json_auto_t *entries = json_object();
    for (struct demand *demand = engine->sizer->demands; demand; demand = demand->hh.next) {
        const struct sizing *sizing = &demand->sizing;
        if (sizing->terms.min < sizing->terms.max && sizing->learned.claims > 0 &&
            (even_without_claims || sizing->learned.claims != demand->saved_claims))
            json_object_set_new(entries, demand->name, lessons_encode(&sizing->learned));
        demand->saved_claims = sizing->learned.claims;
    }
    if (json_object_size(entries) > 0)
        pools_write(engine->redis, SHELF_LESSONS, engine->options.node, entries, NULL, NULL);
}

static void tick(void *data) {
    struct engine *engine = data;
    struct sizer *sizer = engine->sizer;
    if (engine->stopping)
        return;
    timer_set(sizer->timer, TICK_MS);
    for (struct demand *demand = sizer->demands; demand; demand = demand->hh.next)
        sizing_tick(&demand->sizing, steady_seconds());
    sizer_apply(engine);
    pressure_check(engine);
    pulse_tick(engine);
    if (clock_steady_ms() < sizer->save_at || !redis_is_up(engine->redis))
        return;
    sizer->save_at = clock_steady_ms() + SAVE_MS;
    save_lessons(engine, false);
}

/* What belongs to a pool that the config no longer has is removed. */
static void take_shelf(struct engine *engine, enum pool_shelf shelf, const struct wb_error *error,
                       json_t *entries) {
    json_auto_t *gone = json_object();
    const char *name;
    json_t *entry;
    json_object_foreach(entries, name, entry) {
        struct demand *demand;
        struct lessons lessons;
        HASH_FIND_STR(engine->sizer->demands, name, demand);
        if (!demand)
            json_object_set_new(gone, name, json_null());
        else if (shelf == SHELF_OVERRIDES)
            demand->overrides = overrides_decode(entry);
        else if (lessons_decode(&lessons, entry) == 0)
            sizing_resume(&demand->sizing, &lessons);
    }
    if (json_object_size(gone) > 0)
        pools_write(engine->redis, shelf, engine->options.node, gone, NULL, NULL);
    if (error->code)
        engine->trouble = *error;
    engine->sizer->reads--;
}

static void on_overrides(void *engine, const struct wb_error *error, json_t *entries) {
    take_shelf(engine, SHELF_OVERRIDES, error, entries);
}

static void on_lessons(void *engine, const struct wb_error *error, json_t *entries) {
    take_shelf(engine, SHELF_LESSONS, error, entries);
}

void sizer_open(struct engine *engine) {
    engine->sizer = NEW(struct sizer);
    engine->sizer->timer = timer_new(engine->options.loop, tick, engine);
}

void sizer_recover(struct engine *engine) {
    struct sizer *sizer = engine->sizer;
    sizer->reads = 2;
    pools_read(engine->redis, SHELF_OVERRIDES, engine->options.node, on_overrides, engine);
    pools_read(engine->redis, SHELF_LESSONS, engine->options.node, on_lessons, engine);
    while (sizer->reads > 0)
        (void)uv_run(engine->options.loop, UV_RUN_ONCE);
    sizer_apply(engine);
    pressure_check(engine);
    timer_set(sizer->timer, TICK_MS);
}

void sizer_flush(struct engine *engine) {
    if (engine->open)
        save_lessons(engine, true);
}

void sizer_close(struct engine *engine) {
    struct sizer *sizer = engine->sizer;
    struct demand *demand = sizer->demands;
    HASH_CLEAR(hh, sizer->demands);
    for (struct demand *next; demand; demand = next) {
        next = demand->hh.next;
        sizing_done(&demand->sizing);
        free(demand->name);
        free(demand);
    }
    timer_free(sizer->timer);
    free(sizer);
}
