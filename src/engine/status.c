/* What operators see. Gauges are derived from the state at each scrape, so they cannot drift. */
#include <utlist.h>

#include "base/memory.h"
#include "engine/private.h"
#include "loop/json.h"

static size_t starting(const struct fleet_pool *stock) {
    return stock->spare_count + stock->awaited_count;
}

static const char *pool_state(const struct fleet_pool *stock) {
    return stock->degraded ? "degraded" : stock->ready_count < stock->target ? "filling" : "ready";
}

json_t *engine_pools(const struct engine *engine) {
    json_t *pools = json_array();
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        const struct pool *pool = pool_of(stock);
        if (pool->retired)
            continue;
        json_array_append_new(
            pools, json_pack("{ss ss ss si si si si ss so}", "template", pool->template, "provider",
                             pool->site->name, "template_digest", pool->digest, "ready",
                             (int)stock->ready_count, "starting", (int)starting(stock),
                             "terminating", (int)stock->terminating_count, "target",
                             (int)stock->target, "state", pool_state(stock), "last_error",
                             json_text(stock->degraded ? stock->last_error.message : NULL)));
    }
    return pools;
}

/* Counters are shown from zero, so that a rate sees their first rise. */
static void derive_pool(struct wb_metrics *metrics, const struct pool *pool) {
    const struct fleet_pool *stock = &pool->stock;
    const char *template = pool->template, *provider = pool->site->name;
    const char *const *labels = WB_LABELS(template, provider);
    wb_metrics_add(metrics, WB_METRIC_POOL_READY, labels, (double)stock->ready_count);
    wb_metrics_add(metrics, WB_METRIC_POOL_TARGET, labels, (double)stock->target);
    wb_metrics_add(metrics, WB_METRIC_POOL_STARTING, labels, (double)starting(stock));
    wb_metrics_add(metrics, WB_METRIC_POOL_DEGRADED, labels, stock->degraded);
    wb_metrics_add(metrics, WB_METRIC_SANDBOX_STARTS, labels, 0);
    wb_metrics_add(metrics, WB_METRIC_START_FAILURES, labels, 0);
    wb_metrics_add(metrics, WB_METRIC_SAVE_FAILURES, labels, 0);
    for (int state = 0; state < STATE_ENDED; state++)
        wb_metrics_add(metrics, WB_METRIC_SESSIONS,
                       WB_LABELS(template, provider, session_state_names[state]), 0);
    static const char *const results[] = { "warm", "cold", "failed" };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        wb_metrics_add(metrics, WB_METRIC_CLAIMS, WB_LABELS(template, provider, results[i]), 0);
}

static void derive_site(struct wb_metrics *metrics, const struct site *site) {
    wb_metrics_add(metrics, WB_METRIC_SANDBOXES, WB_LABELS(site->name), (double)site->room.used);
    wb_metrics_add(metrics, WB_METRIC_CRASHES, WB_LABELS(site->name), 0);
    wb_metrics_add(metrics, WB_METRIC_ORPHANS_REAPED, WB_LABELS(site->name), 0);
}

void engine_metrics(struct engine *engine, struct buffer *out) {
    struct wb_metrics *metrics = engine->metrics;
    for (enum wb_metric gauge = WB_METRIC_SESSIONS; gauge <= WB_METRIC_REDIS_UP; gauge++)
        wb_metrics_clear(metrics, gauge);
    wb_metrics_add(metrics, WB_METRIC_REDIS_UP, NULL, redis_is_up(engine->redis));
    wb_metrics_add(metrics, WB_METRIC_CLAIMS_WAITING, NULL, (double)engine->fleet.queue_length);
    struct checkpoints_usage store = checkpoints_usage(engine->checkpoints);
    wb_metrics_add(metrics, WB_METRIC_STORE_BYTES, NULL, (double)store.bytes);
    wb_metrics_add(metrics, WB_METRIC_STORE_MAX_BYTES, NULL, (double)store.max_bytes);
    for (int reason = END_NONE + 1; reason < END_COUNT; reason++)
        wb_metrics_add(metrics, WB_METRIC_SESSIONS_ENDED, WB_LABELS(end_reason_names[reason]), 0);
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        wb_metrics_add(metrics, WB_METRIC_CAP_HITS, WB_LABELS(wb_caps[cap].name), 0);

    for (const char *const *verdict = gate_verdict_names; *verdict; verdict++)
        wb_metrics_add(metrics, WB_METRIC_EGRESS_REQUESTS, WB_LABELS(*verdict), 0);

    const struct site *site;
    LL_FOREACH(engine->sites, site)
        derive_site(metrics, site);
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock)
        if (!pool_of(stock)->retired)
            derive_pool(metrics, pool_of(stock));
    size_t unsaved = 0;
    for (const struct session *session = engine->sessions; session; session = session->hh.next) {
        const struct session_record *record = &session->record;
        if (record->state == STATE_ENDED)
            continue;
        unsaved += record->save_error && session_has_sandbox(record);
        wb_metrics_add(
            metrics, WB_METRIC_SESSIONS,
            WB_LABELS(record->template, record->provider, session_state_names[record->state]), 1);
    }
    wb_metrics_add(metrics, WB_METRIC_UNSAVED_SESSIONS, NULL, (double)unsaved);
    wb_metrics_render(metrics, out);
}
