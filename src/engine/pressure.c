/* When a provider's memory runs short, its pools are emptied and its longest-idle sessions
 * hibernate. Claims wait for that, as they do for any other room. */
#include <sys/param.h>
#include <utlist.h>

#include "base/units.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

#define MAX_DEFAULT_FLOOR (256 * MIB)
#define YIELDING_AT_ONCE 4
/* Pools that refilled at once would bring the pressure back. */
#define CALM_MS (10 * SECOND_MS)

static void announce(const struct site *site, const char *type, uint64_t available) {
    log_warn(type, "provider", site->name);
    engine_audit(
        site->engine, type, NULL,
        json_pack("{ss sI}", "provider", site->name, "available_bytes", (json_int_t)available));
}

/* Those that are on their way are let finish first, so that no more go than must. */
static void crowd_out(const struct site *site) {
    struct session *idlest[YIELDING_AT_ONCE + 1];
    size_t count = 0;
    uint64_t now = clock_steady_ms();
    for (struct sandbox *sandbox = site->engine->sandboxes; sandbox; sandbox = sandbox->hh.next) {
        struct session *session = sandbox->session;
        if (!session || sandbox->site != site || session->record.save_error ||
            !life_can_yield(&session->life, &session->record, now))
            continue;
        if (session->crowded_until > now)
            return;
        size_t at = count;
        for (; at > 0 && idlest[at - 1]->life.active_at > session->life.active_at; at--)
            idlest[at] = idlest[at - 1];
        idlest[at] = session;
        count = MIN(count + 1, YIELDING_AT_ONCE);
    }
    for (size_t i = 0; i < MIN(count, site->short_checks); i++) {
        idlest[i]->crowded_until = now + CALM_MS;
        timer_set(idlest[i]->timer, 0);
    }
}

static void check_site(struct site *site) {
    struct wb_headroom memory = site->provider->vtable->headroom(site->provider);
    uint64_t floor = site->engine->config->min_free_memory_bytes, now = clock_steady_ms();
    if (floor == NEVER)
        floor = MIN(memory.total / 10, MAX_DEFAULT_FLOOR);
    struct fleet_site *room = &site->room, before = *room;
    room->starved = memory.available < floor;
    if (room->starved || (room->sparing && memory.available < floor + floor / 2))
        site->sparing_until = now + CALM_MS;
    room->sparing = floor > 0 && now < site->sparing_until;
    if (room->sparing != before.sparing)
        announce(site, room->sparing ? "memory.low" : "memory.recovered", memory.available);
    if (room->sparing != before.sparing || room->starved != before.starved)
        planner_wake(site->engine);
    /* The pools go first. Then one session, and more of them the longer it lasts. */
    site->short_checks = room->starved && before.starved ? site->short_checks + 1 : 0;
    if (site->short_checks > 0)
        crowd_out(site);
}

void pressure_check(struct engine *engine) {
    struct site *site;
    LL_FOREACH(engine->sites, site)
        if (site->provider->vtable->headroom)
            check_site(site);
}
