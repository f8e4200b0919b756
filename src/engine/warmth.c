/* What the pools spend. They have one meter, and hold one slice of the budgets as a session does.
 */
#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/till.h"

#define POST_MS (10 * SECOND_MS)
#define SLICE_MS (3 * POST_MS)
#define RETRY_MS SECOND_MS
#define RUN_SIZE 17

/* A template at a provider. It outlives its pools, since a posting has totals. */
struct warm_place {
    char *name; /* as the ledger spells it */
    char template[CONFIG_NAME_SIZE];
    const struct site *site;
    uint64_t rate, fraction, spent, posted, confirmed, counted;
    UT_hash_handle hh;
};

struct warmth {
    struct till *till;
    char run[RUN_SIZE];
    struct warm_place *places;
    struct meter meter;   /* only its total and its slice */
    uint64_t rate;        /* of the members that there are */
    uint64_t wanted_rate; /* of those that the targets call for */
    uint64_t posted, read_at, post_at;
    struct posting posting; /* the latest */
    bool is_posting, post_again;
    bool has_posted; /* the first posting releases the slice of a daemon that was killed */
    bool is_granted, is_exhausted, is_refused;
    struct timer *timer;
};

static bool is_budgeted(const struct warmth *warmth) {
    return warmth->till->pools.budget.usd != NEVER || warmth->till->deployment.budget.usd != NEVER;
}

static uint64_t funds_left(const struct warmth *warmth) {
    return is_budgeted(warmth) ? clock_until(warmth->meter.spent.running, warmth->meter.slice.to)
                               : NEVER;
}

static void charge(struct warmth *warmth) {
    uint64_t now = clock_steady_ms(), ms = now - warmth->read_at;
    warmth->read_at = now;
    for (struct warm_place *place = warmth->places; place && ms > 0; place = place->hh.next) {
        uint64_t amount = rate_charge(place->rate, ms, &place->fraction);
        amount = MIN(amount, funds_left(warmth));
        place->spent += amount;
        warmth->meter.spent.running += amount;
    }
}

uint64_t warmth_read(struct warmth *warmth) {
    charge(warmth);
    for (struct warm_place *place = warmth->places; place; place = place->hh.next) {
        wb_metrics_add(warmth->till->engine->metrics, WB_METRIC_COST,
                       WB_LABELS("", place->site->name, "warm"),
                       (double)(place->spent - place->counted) / USD);
        place->counted = place->spent;
    }
    return warmth->meter.spent.running - warmth->posted;
}

void warmth_add_rows(struct warmth *warmth, const char *by, json_t *rows) {
    charge(warmth);
    for (const struct warm_place *place = warmth->places; place; place = place->hh.next)
        cost_rows_add(rows,
                      text_equal(by, "template")   ? place->template
                      : text_equal(by, "provider") ? place->site->name
                                                   : NULL,
                      COST_WARM, (int64_t)(place->spent - place->posted));
}

uint64_t warmth_rate(const struct warmth *warmth) {
    return warmth->rate;
}

static void on_posted(void *data, const struct receipt *receipt) {
    struct warmth *warmth = data;
    struct till *till = warmth->till;
    charge(warmth);
    if (receipt) {
        for (struct warm_place *place = warmth->places; place; place = place->hh.next)
            place->confirmed = place->posted;
        warmth->has_posted = true;
        warmth->meter.slice = receipt->slice;
        warmth->is_exhausted = receipt->verdict == VERDICT_EXHAUSTED;
        struct account *accounts[POT_COUNT] = { &till->pools, &till->deployment };
        for (enum pot pot = 0; pot < POT_COUNT; pot++)
            account_learn(till, accounts[pot], &warmth->posting.budgets[pot], &receipt->pots[pot],
                          0);
    } else {
        warmth->posted = 0; /* so that it is said again */
    }
    bool is_passing = !receipt || receipt->verdict == VERDICT_SCARCE;
    warmth->is_granted = receipt && receipt->verdict == VERDICT_GRANTED;
    warmth->is_refused = warmth->posting.ask.kind == ASK_RENEW && !warmth->is_granted;
    warmth->post_at = warmth->read_at + (is_passing ? RETRY_MS : POST_MS);
    warmth->is_posting = false;
    if (warmth->post_again)
        warmth_post(warmth);
    planner_wake(till->engine);
}

static bool wants_slice(const struct warmth *warmth) {
    return is_budgeted(warmth) && warmth->wanted_rate > 0 && !warmth->till->engine->stopping;
}

static bool has_news(const struct warmth *warmth) {
    return !warmth->has_posted || wants_slice(warmth) || warmth->meter.slice.binds ||
           warmth->rate > 0 || warmth->posted != warmth->meter.spent.running;
}

/* No agent counts on its slice, so it first gives up what it does not need. */
static struct ask ask_for_slice(struct warmth *warmth) {
    struct slice *slice = &warmth->meter.slice;
    if (!wants_slice(warmth)) {
        *slice = (struct slice){ 0 };
        return (struct ask){ .kind = ASK_RELEASE };
    }
    uint64_t most = 1 + rate_cost(warmth->wanted_rate, SLICE_MS);
    uint64_t kept = warmth->is_exhausted ? 0 : MIN(funds_left(warmth), most / 4);
    *slice =
        (struct slice){ true, warmth->meter.spent.running, warmth->meter.spent.running + kept };
    return (struct ask){ ASK_RENEW, most, 1 + most / 10 };
}

/* The last one, as the daemon stops, cannot wait for its turn. */
void warmth_post(struct warmth *warmth) {
    const struct till *till = warmth->till;
    const struct engine *engine = till->engine;
    charge(warmth);
    warmth->post_again = warmth->is_posting && !engine->stopping;
    if (warmth->post_again || !has_news(warmth))
        return;
    json_auto_t *places = json_object();
    for (struct warm_place *place = warmth->places; place; place = place->hh.next) {
        place->posted = place->spent;
        json_object_set_new(
            places, place->name,
            json_pack("[II]", (json_int_t)place->confirmed, (json_int_t)place->spent));
    }
    warmth->posted = warmth->meter.spent.running;
    warmth->posting = (struct posting){ .now = clock_unix_ms(),
                                        .budgets = { till->pools.budget, till->deployment.budget },
                                        .ask = ask_for_slice(warmth) };
    warmth->is_posting = true;
    ledger_post_warm(engine->redis, engine->options.node, warmth->run, &warmth->posting,
                     &warmth->meter, places, on_posted, warmth);
}

static struct warm_place *place_of(struct warmth *warmth, const struct pool *pool) {
    AUTO_FREE char *name = xasprintf("%s %s", pool->template, pool->site->name);
    struct warm_place *place;
    HASH_FIND_STR(warmth->places, name, place);
    if (place)
        return place;
    place = NEW(struct warm_place);
    *place = (struct warm_place){ .name = xstrdup(name), .site = pool->site };
    TEXT_COPY(place->template, pool->template);
    HASH_ADD_KEYPTR(hh, warmth->places, place->name, (unsigned)strlen(name), place);
    return place;
}

/* A member that starts for a claim is not warm time, and its session pays from when it runs. */
static void follow_rates(struct warmth *warmth) {
    for (struct warm_place *place = warmth->places; place; place = place->hh.next)
        place->rate = 0;
    warmth->rate = warmth->wanted_rate = 0;
    const struct fleet_pool *stock;
    DL_FOREACH(warmth->till->engine->fleet.pools, stock) {
        struct pool *pool = pool_of(stock);
        uint64_t each = site_rates(pool->site, &pool->spec.limits, &pool->spec.limits).running;
        size_t members = stock->ready_count + stock->spare_count;
        pool->place = pool->place ?: place_of(warmth, pool);
        pool->place->rate += members * each;
        warmth->rate += members * each;
        warmth->wanted_rate += MAX(members, fleet_wanted(stock)) * each;
    }
}

static uint64_t next_post_in(const struct warmth *warmth) {
    const struct slice *slice = &warmth->meter.slice;
    if (!has_news(warmth) || warmth->is_posting)
        return NEVER;
    if (wants_slice(warmth) && warmth->posting.ask.kind != ASK_RENEW)
        return 0;
    uint64_t to_half = clock_until((slice->to - slice->from) / 2, funds_left(warmth));
    return MIN(clock_until(warmth->read_at, warmth->post_at),
               warmth->is_granted ? rate_time(warmth->rate, to_half) : NEVER);
}

bool till_watch_pools(struct engine *engine) {
    struct warmth *warmth = engine->till->warmth;
    charge(warmth);
    follow_rates(warmth);
    bool was_unfunded = engine->fleet.unfunded;
    engine->fleet.unfunded = wants_slice(warmth) && (warmth->is_exhausted || !funds_left(warmth));
    uint64_t post_in_ms = next_post_in(warmth);
    uint64_t dry_in_ms = funds_left(warmth) ? rate_time(warmth->rate, funds_left(warmth)) : NEVER;
    timer_set(warmth->timer, engine->stopping ? NEVER : MIN(post_in_ms, dry_in_ms));
    return engine->fleet.unfunded != was_unfunded;
}

bool till_refuses_pools(const struct engine *engine) {
    return engine->fleet.unfunded && engine->till->warmth->is_refused;
}

static void on_timer(void *data) {
    struct warmth *warmth = data;
    warmth_post(warmth);
    planner_wake(warmth->till->engine);
}

struct warmth *warmth_new(struct till *till) {
    struct warmth *warmth = NEW(struct warmth);
    *warmth = (struct warmth){ .till = till,
                               .read_at = clock_steady_ms(),
                               .timer = timer_new(till->engine->options.loop, on_timer, warmth) };
    text_random(warmth->run, RUN_SIZE - 1);
    return warmth;
}

void warmth_free(struct warmth *warmth) {
    struct warm_place *place = warmth->places;
    HASH_CLEAR(hh, warmth->places);
    for (struct warm_place *next; place; place = next) {
        next = place->hh.next;
        free(place->name);
        free(place);
    }
    timer_free(warmth->timer);
    free(warmth);
}
