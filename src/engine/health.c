/* Each provider's circuit breaker. Its `list` is the probe: one that fails opens the breaker, and
 * one that succeeds closes it. Any other failure only brings the next probe forward. */
#include <utlist.h>

#include "base/clock.h"
#include "base/units.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

#define PROBE_MS SECOND_MS

void health_probe(void *data) {
    struct site *site = data;
    if (!site->engine->open || site->engine->leaving || site->engine->options.purging)
        return;
    if (site->listing)
        site->doubted = true;
    else
        reaper_list(site);
}

void health_doubt(void *data) {
    struct site *site = data;
    if (!site->room.down)
        timer_set(site->prober, 0);
}

static void announce(const struct site *site, const char *type) {
    events_announce(site->engine, event_new(type, NULL,
                                            json_pack("{ss so}", "provider", site->name, "error",
                                                      json_text(site->outage.message))));
    planner_wake(site->engine);
}

static void trip(struct site *site) {
    log_error("a provider is down", "provider", site->name, "error", site->outage.message);
    fleet_site_down(&site->engine->fleet, &site->room);
    announce(site, "provider.down");
}

static void recover(struct site *site) {
    log_info("a provider is back", "provider", site->name);
    fleet_site_up(&site->engine->fleet, &site->room);
    const struct fleet_pool *stock;
    DL_FOREACH(site->engine->fleet.pools, stock)
        if (stock->site == &site->room && stock->image == IMAGE_FAILED)
            build_again(pool_of(stock)->build);
    announce(site, "provider.up");
}

void health_report(struct site *site, const struct wb_error *outcome) {
    site->outage = outcome->code ? *outcome : (struct wb_error){ 0 };
    if (outcome->code && !site->room.down)
        trip(site);
    else if (!outcome->code && site->room.down)
        recover(site);
    timer_set(site->prober, outcome->code ? PROBE_MS : site->doubted ? 0 : NEVER);
    site->doubted = false;
    evacuation_advance(site);
}
