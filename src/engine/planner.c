/* Carries out the fleet's orders, and tells it how its members fare. */
#include "base/clock.h"
#include "base/memory.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

static void carry_out(const struct order *order) {
    struct wb_error why;
    switch (order->type) {
    case ORDER_START:
        warmup_begin(pool_of(order->pool), order->claim);
        break;
    case ORDER_STOP:
        wb_fail(&why, WB_GONE, "the pool no longer needs it");
        sandbox_stop(CONTAINER_OF(order->member, struct sandbox, member), &why);
        break;
    case ORDER_GRANT:
        claim_granted(CONTAINER_OF(order->claim, struct session, claim),
                      CONTAINER_OF(order->member, struct sandbox, member), pool_of(order->pool));
        break;
    case ORDER_REFUSE:
        claim_fail(CONTAINER_OF(order->claim, struct session, claim), &order->error);
        break;
    case ORDER_NONE:
        break;
    }
}

void planner_run(void *data) {
    struct engine *engine = data;
    if (!engine->open)
        return;
    uint64_t now = clock_steady_ms();
    struct order order;
    do {
        order = fleet_next(&engine->fleet, now);
        carry_out(&order);
    } while (order.type != ORDER_NONE || till_watch_pools(engine));
    pools_collect(engine);
    timer_set(engine->planner, clock_until(now, order.wake_at));
}

void planner_wake(struct engine *engine) {
    timer_set(engine->planner, 0);
}

static void announce(const struct pool *pool, const char *type, const char *error) {
    events_announce(pool->site->engine,
                    event_new(type, NULL,
                              json_pack("{ss ss so}", "template", pool->template, "provider",
                                        pool->site->name, "error", json_text(error))));
}

void planner_member_ready(struct sandbox *sandbox) {
    struct engine *engine = sandbox->site->engine;
    struct pool *pool = pool_of(sandbox->member.pool);
    if (pool->ailing) {
        pool->ailing = false;
        log_info("pool recovered", "template", pool->template, "provider", pool->site->name);
        announce(pool, "pool.recovered", NULL);
    }
    fleet_ready(&engine->fleet, &sandbox->member);
    planner_wake(engine);
}

void planner_member_failed(struct sandbox *sandbox, const struct wb_error *why) {
    struct pool *pool = pool_of(sandbox->member.pool);
    log_warn("a pool member failed", "template", pool->template, "provider", pool->site->name,
             "sandbox", sandbox->ref.id, "error", why->message);
    wb_metrics_add(pool->site->engine->metrics, WB_METRIC_START_FAILURES,
                   WB_LABELS(pool->template, pool->site->name), 1);
    if (!pool->ailing)
        announce(pool, "pool.degraded", why->message);
    pool->ailing = true;
    fleet_failed(&sandbox->member, why, clock_steady_ms());
    if (why->code == WB_NOT_FOUND && pool->stock.image == IMAGE_AT_HAND) /* someone removed it */
        build_again(pool->build);
    health_doubt(pool->site);
    sandbox_stop(sandbox, why);
}
