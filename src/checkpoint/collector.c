#include "checkpoint/collector.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/log.h"
#include "loop/timer.h"

#define SOON_MS 100 /* so that one write serves many saves, and is not in their way */
#define BETWEEN_BATCHES_MS 1
#define IDLE_MS (2 * SECOND_MS)
#define RENEW_MS (5 * SECOND_MS) /* a quarter of the lease in holding.lua */

struct collector {
    uv_loop_t *loop;
    struct redis *redis;
    struct gauge *gauge;
    struct timer *timer;
    struct hold *holds;
    struct buffer ended;  /* names, with spaces; if they are lost, their leases lapse */
    uint64_t asked_bytes; /* the setting that the call in flight carries */
    bool running, woken, warned, failing;
};

void gauge_set(struct gauge *gauge, const char *bytes, const char *max_bytes) {
    gauge->bytes = strtoull(bytes, NULL, 10);
    gauge->max_bytes = strtoull(max_bytes, NULL, 10);
}

static void warn_if_lowered(struct collector *collector, const char *max_bytes) {
    bool lowered = strtoull(max_bytes, NULL, 10) < collector->asked_bytes;
    if (lowered && !collector->warned)
        log_warn("store.max_bytes is too near Redis's memory limit, so a lower one holds",
                 "max_bytes", max_bytes, "cure",
                 "give Redis more memory, or lower store.max_bytes");
    collector->warned = lowered;
}

static void on_collected(void *data, const struct redis_reply *reply) {
    struct collector *collector = data;
    collector->running = false;
    uint64_t delay_ms = collector->woken ? SOON_MS : IDLE_MS;
    if (reply->count == 3) {
        gauge_set(collector->gauge, reply->values[1], reply->values[2]);
        warn_if_lowered(collector, reply->values[2]);
        if (*reply->values[0])
            delay_ms = BETWEEN_BATCHES_MS;
    } else if (redis_is_up(collector->redis) && !collector->failing) {
        log_error("checkpoints cannot be collected", "error", reply->error.message);
    }
    collector->failing = reply->count != 3;
    timer_set(collector->timer, delay_ms);
}

static struct buffer renewals_due(struct collector *collector) {
    struct buffer names = { 0 };
    uint64_t now = clock_steady_ms();
    for (struct hold *hold = collector->holds; hold; hold = hold->next) {
        if (hold->begun && now - hold->renewed_ms >= RENEW_MS) {
            hold->renewed_ms = now;
            buffer_printf(&names, "%s ", hold->name);
        }
    }
    return names;
}

static void collect(void *data) {
    struct collector *collector = data;
    collector->woken = false;
    if (!redis_is_up(collector->redis)) {
        collector_wake(collector);
        return;
    }
    collector->running = true;
    collector->asked_bytes = collector->gauge->configured_bytes;
    AUTO_FREE char *configured = xasprintf("%" PRIu64, collector->asked_bytes);
    AUTO_BUFFER struct buffer renewed = renewals_due(collector);
    AUTO_BUFFER struct buffer ended = buffer_take(&collector->ended);
    const char *words[] = { configured, buffer_text(&renewed), buffer_text(&ended) };
    redis_run_bulk(collector->redis, SCRIPT_COLLECT,
                   (struct redis_words){ .values = words, .count = COUNT_OF(words) }, on_collected,
                   collector);
}

static void wait_for_call(struct collector *collector) {
    while (collector->running)
        (void)uv_run(collector->loop, UV_RUN_ONCE);
}

struct collector *collector_open(uv_loop_t *loop, struct redis *redis, struct gauge *gauge) {
    struct collector *collector = NEW(struct collector);
    *collector = (struct collector){ .loop = loop, .redis = redis, .gauge = gauge };
    collector->timer = timer_new(loop, collect, collector);
    collect(collector);
    wait_for_call(collector);
    return collector;
}

void collector_close(struct collector *collector) {
    wait_for_call(collector);
    timer_set(collector->timer, NEVER);
    if (collector->ended.size > 0)
        collect(collector);
    wait_for_call(collector);
    timer_free(collector->timer);
    buffer_done(&collector->ended);
    free(collector);
}

void collector_configure(struct collector *collector, uint64_t max_bytes) {
    collector->gauge->configured_bytes = max_bytes;
    collector_wake(collector);
}

void collector_wake(struct collector *collector) {
    if (!collector->woken && !collector->running)
        timer_set(collector->timer, SOON_MS);
    collector->woken = true;
}

void collector_add_hold(struct collector *collector, struct hold *hold) {
    text_random(hold->name, sizeof hold->name - 1);
    hold->renewed_ms = clock_steady_ms();
    DL_APPEND(collector->holds, hold);
}

void collector_end_hold(struct collector *collector, struct hold *hold) {
    DL_DELETE(collector->holds, hold);
    if (!hold->begun)
        return;
    buffer_printf(&collector->ended, "%s ", hold->name);
    collector_wake(collector);
}
