/* Gets each pool its image, a few at a time, and never the same one twice at once. */
#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/build.h"
#include "loop/json.h"
#include "loop/log.h"

#define MAX_FETCHING 4 /* at each provider, like the next */
#define MAX_SETTING_UP 2
#define MAX_ENV_BYTES (256 * KIB)
#define REPORT_MS (5 * SECOND_MS)
/* Registries count failed logins, and a setup is costly, so both rest longer than a refill does. */
#define FETCH_RETRY_MS SECOND_MS
#define SETUP_RETRY_MS MINUTE_MS
#define MAX_DOUBLINGS 8

void builds_wake(struct engine *engine) {
    timer_set(engine->builder, 0);
}

void build_new(struct pool *pool, const struct template_config *template) {
    struct build *build = NEW(struct build);
    *build = (struct build){ .pool = pool, .name = template->image };
    strings_extend(&build->setup, template->setup.items);
    strings_extend(&build->env, template->env.items);
    TEXT_COPY(build->recipe, template->recipe);
    pool->build = build;
    fleet_building(&pool->stock, clock_steady_ms());
}

void build_free(struct build *build) {
    if (!build)
        return;
    strings_done(&build->setup);
    strings_done(&build->env);
    strings_done(&build->image.env);
    buffer_done(&build->output);
    free(build);
}

bool build_is_fetching(const struct build *build) {
    return build && build->stage == BUILD_FETCHING;
}

void build_stop(struct build *build) {
    struct wb_error why;
    wb_fail(&why, WB_GONE, "its template has changed");
    build->fetch.abandoned = true;
    setup_stop(build, &why);
    if (build->stage == BUILD_SETTING_UP)
        build->stage = BUILD_WAITING;
}

void build_again(struct build *build) {
    if (!build || build->pool->retired)
        return;
    build->is_stale = true;
    if (build->stage < BUILD_FAILED)
        return;
    build->stage = BUILD_WAITING;
    build->pool->stock.image = IMAGE_COMING;
    builds_wake(build->pool->site->engine);
}

static void conclude(struct build *build, const char *result) {
    const struct pool *pool = build->pool;
    struct engine *engine = pool->site->engine;
    AUTO_FREE char *type = xasprintf("build.%s", result);
    json_t *fields =
        json_pack("{ss ss ss so so}", "template", pool->template, "provider", pool->site->name,
                  "template_digest", pool->digest, "image", json_text(build->image.digest), "error",
                  json_text(build->error.message));
    events_announce(engine, event_new(type, NULL, fields));
    wb_metrics_add(engine->metrics, WB_METRIC_BUILDS,
                   WB_LABELS(pool->template, pool->site->name, result), 1);
    builds_wake(engine);
    planner_wake(engine);
}

void build_fail(struct build *build, const struct wb_error *why) {
    struct pool *pool = build->pool;
    bool in_setup = build->stage == BUILD_SETTING_UP;
    build->error = *why;
    if (!in_setup && build->name.kind != IMAGE_NONE)
        wb_explain(&build->error, "image %s", build->name.text);
    uint64_t rest_ms = (in_setup ? SETUP_RETRY_MS : FETCH_RETRY_MS)
                       << MIN(build->failures, MAX_DOUBLINGS);
    build->retry_at = build->is_stale ? 0 : clock_steady_ms() + MAX(rest_ms, why->retry_after_ms);
    build->failures++;
    build->stage = BUILD_FAILED;
    log_error("cannot build a template", "template", pool->template, "provider", pool->site->name,
              "error", build->error.message, "output",
              build->output.size ? build->output.data : NULL);
    fleet_unbuilt(&pool->stock, &build->error);
    health_doubt(pool->site);
    conclude(build, "failed");
}

void build_succeed(struct build *build) {
    struct pool *pool = build->pool;
    build->stage = BUILD_DONE;
    if (build->is_stale) {
        build_again(build);
        return;
    }
    build->failures = 0;
    build->error = (struct wb_error){ 0 };
    buffer_done(&build->output);
    TEXT_COPY(pool->spec.image, build->image.id);
    pool->stock.image = IMAGE_AT_HAND;
    log_info("a template is built", "template", pool->template, "provider", pool->site->name,
             "image", *build->image.digest ? build->image.digest : NULL);
    conclude(build, "finished");
    pool_take_over(pool);
}

/* The image's own user is not the one that commands run as, and its proxy is not their way out. */
static bool is_honoured(const char *entry) {
    return strchr(entry, '=') > entry && !text_starts(entry, "HOME=") &&
           !text_starts(entry, "USER=") && !gates_own_variable(entry);
}

static int take_env(struct build *build, struct wb_error *err) {
    AUTO_STRINGS struct strings env = { 0 };
    size_t size = 0;
    for (char **entry = build->image.env.items; entry && *entry; entry++) {
        size += strlen(*entry) + 1;
        if (is_honoured(*entry))
            strings_push(&env, xstrdup(*entry));
    }
    if (size > MAX_ENV_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "its env is larger than %s",
                       unit_format(WB_UNIT_BYTES, MAX_ENV_BYTES).text);
    strings_extend(&env, build->env.items);
    strings_done(&build->pool->env);
    build->pool->env = strings_take(&env);
    return 0;
}

static bool is_beside(const struct build *other, const struct build *build) {
    return other && other != build && other->pool->site == build->pool->site;
}

/* Whether this one will find the other's result in the cache. */
static bool is_twin(const struct build *other, const struct build *build) {
    if (other->stage != BUILD_FETCHING &&
        (other->stage != BUILD_SETTING_UP || !text_equal(other->recipe, build->recipe)))
        return false;
    AUTO_FREE char *name = image_name_spell(&build->name);
    AUTO_FREE char *other_name = image_name_spell(&other->name);
    return text_equal(name, other_name);
}

static bool has_turn(const struct build *build) {
    bool to_set_up = build->stage == BUILD_SETTING_UP;
    unsigned room = to_set_up ? MAX_SETTING_UP : MAX_FETCHING;
    const struct fleet_pool *stock;
    DL_FOREACH(build->pool->site->engine->fleet.pools, stock) {
        const struct build *other = pool_of(stock)->build;
        if (!is_beside(other, build))
            continue;
        room -= to_set_up ? other->sandbox != NULL : other->stage == BUILD_FETCHING;
        if (room == 0 || (!to_set_up && is_twin(other, build)))
            return false;
    }
    return !build->pool->site->collecting;
}

static const struct template_config *template_of(const struct build *build) {
    return config_template(build->pool->site->engine->config, build->pool->template);
}

static void on_fetched(struct wb_provider_op *op) {
    struct build *build = CONTAINER_OF(op, struct build, op);
    struct site *site = build->pool->site;
    registry_config_done(&build->registry);
    builds_wake(site->engine);
    planner_wake(site->engine);
    if (build->pool->retired) {
        build->stage = BUILD_WAITING;
    } else if (op->error.code || take_env(build, &op->error) < 0) {
        build_fail(build, &op->error);
    } else if (build->setup.count == 0 || build->image.is_set_up) {
        build_succeed(build);
    } else {
        build->stage = BUILD_SETTING_UP; /* once it has its turn */
    }
}

static void fetch(struct build *build, uint64_t now) {
    struct site *site = build->pool->site;
    const struct registry_config *registry =
        build->name.kind == IMAGE_REGISTRY ? config_registry(site->engine->config, build->name.host)
                                           : NULL;
    build->registry = registry ? registry_config_copy(registry) : (struct registry_config){ 0 };
    build->fetch = (struct wb_fetch){ .name = &build->name,
                                      .registry = registry ? &build->registry : NULL,
                                      .refresh = template_of(build)->always_pull,
                                      .recipe = *build->recipe ? build->recipe : NULL };
    strings_done(&build->image.env);
    build->image = (struct wb_image){ 0 };
    build->stage = BUILD_FETCHING;
    build->reported_ms = now;
    build->is_stale = false;
    build->step = 0;
    build->op = (struct wb_provider_op){ .done = on_fetched };
    site->provider->vtable->fetch(site->provider, &build->op, &build->fetch, &build->image);
}

static void report(struct build *build, uint64_t now) {
    uint64_t done = build->fetch.done_bytes, total = build->fetch.total_bytes;
    AUTO_FREE char *progress =
        xasprintf("%.1f of %.1f MiB", (double)done / MIB, (double)total / MIB);
    log_info("fetching an image", "template", build->pool->template, "provider",
             build->pool->site->name, "image", build->name.text, "progress",
             total ? progress : NULL);
    build->reported_ms = now;
}

/* Returns when it next needs a turn, unless that is up to another. */
static uint64_t advance(struct build *build, uint64_t now) {
    if (build->stage == BUILD_FAILED && now < build->retry_at)
        return build->retry_at;
    if (build->stage == BUILD_FETCHING && now >= build->reported_ms + REPORT_MS)
        report(build, now);
    if (build->stage != BUILD_FETCHING && !build->sandbox && has_turn(build)) {
        if (build->stage == BUILD_SETTING_UP)
            setup_begin(build, template_of(build)->setup_timeout_ms);
        else
            fetch(build, now);
    }
    return build->stage == BUILD_FETCHING ? build->reported_ms + REPORT_MS : NEVER;
}

void builds_run(void *data) {
    struct engine *engine = data;
    if (!engine->open || engine->stopping)
        return;
    uint64_t now = clock_steady_ms(), wake_at = NEVER;
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        const struct pool *pool = pool_of(stock);
        if (pool->retired || !pool->build || pool->build->stage == BUILD_DONE)
            continue;
        uint64_t due_at = advance(pool->build, now);
        wake_at = MIN(wake_at, due_at);
    }
    timer_set(engine->builder, clock_until(now, wake_at));
}
