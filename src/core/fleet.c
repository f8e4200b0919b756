/* The fleet's books: which list each member and claim is on. plan.c decides. */
#include <assert.h>
#include <sys/param.h>
#include <utlist.h>

#include "core/fleet_private.h"

#define FIRST_BACKOFF_MS UINT64_C(250)
#define MAX_BACKOFF_MS UINT64_C(30000)
/* Enough to find a cached image, so that a restart does not send claims to a later provider. */
#define IMAGE_GRACE_MS 5000

void fleet_add_pool(struct fleet *fleet, struct fleet_pool *pool) {
    DL_APPEND(fleet->pools, pool);
}

bool fleet_remove_pool(struct fleet *fleet, struct fleet_pool *pool) {
    if (pool->ready || pool->spare || pool->awaited || pool->terminating_count > 0)
        return false;
    DL_DELETE(fleet->pools, pool);
    return true;
}

bool fleet_retarget(struct fleet_pool *pool) {
    size_t before = pool->target;
    pool->target = sizing_target(pool->sizing, pool->ready_count + pool->spare_count);
    return pool->target != before;
}

size_t fleet_wanted(const struct fleet_pool *pool) {
    bool probes = pool->degraded && pool->probes;
    return pool->disabled || pool->site->sparing ? 0 : MAX(pool->target, (size_t)probes);
}

size_t fleet_target(const struct fleet *fleet, const struct fleet_pool *pool) {
    return fleet->unfunded ? 0 : fleet_wanted(pool);
}

bool fleet_has_room(const struct fleet_site *site) {
    return site->used < site->capacity && !site->starved;
}

struct shelf {
    struct fleet_member **list;
    size_t *count;
};

static struct shelf shelf_of(const struct fleet_member *member) {
    struct fleet_pool *pool = member->pool;
    assert(member->state <= MEMBER_READY);
    if (member->state == MEMBER_READY)
        return (struct shelf){ &pool->ready, &pool->ready_count };
    if (member->claim)
        return (struct shelf){ &pool->awaited, &pool->awaited_count };
    return (struct shelf){ &pool->spare, &pool->spare_count };
}

static void shelve(struct fleet_member *member) {
    struct shelf shelf = shelf_of(member);
    DL_APPEND(*shelf.list, member);
    ++*shelf.count;
}

static void unshelve(struct fleet_member *member) {
    struct shelf shelf = shelf_of(member);
    DL_DELETE(*shelf.list, member);
    --*shelf.count;
}

static void set_claim(struct fleet_member *member, struct fleet_claim *claim) {
    unshelve(member);
    if (member->claim)
        member->claim->member = NULL;
    member->claim = claim;
    if (claim)
        claim->member = member;
    shelve(member);
}

void fleet_claim(struct fleet *fleet, struct fleet_claim *claim) {
    assert(!claim->queued && !claim->member && claim->choice_count > 0);
    claim->failed_choices = 0;
    claim->queued = true;
    DL_APPEND(fleet->queue, claim);
    fleet->queue_length++;
}

void fleet_withdraw(struct fleet *fleet, struct fleet_claim *claim) {
    if (claim->member)
        set_claim(claim->member, NULL);
    if (claim->queued) {
        claim->queued = false;
        DL_DELETE(fleet->queue, claim);
        fleet->queue_length--;
    }
}

void fleet_bind(struct fleet *fleet, struct fleet_claim *claim, struct fleet_member *member) {
    fleet_withdraw(fleet, claim);
    claim->waited = true;
    set_claim(member, claim);
}

/* Its turn had come already, so it goes to the front. */
static void requeue(struct fleet *fleet, struct fleet_claim *claim) {
    fleet_withdraw(fleet, claim);
    claim->queued = true;
    DL_PREPEND(fleet->queue, claim);
    fleet->queue_length++;
}

void fleet_started(struct fleet *fleet, struct fleet_member *member, struct fleet_pool *pool,
                   struct fleet_claim *claim) {
    assert(pool->site->used < pool->site->capacity);
    *member = (struct fleet_member){ .state = MEMBER_STARTING, .site = pool->site, .pool = pool };
    pool->site->used++;
    shelve(member);
    if (claim)
        fleet_bind(fleet, claim, member);
}

void fleet_adopted(struct fleet_member *member, struct fleet_site *site) {
    *member = (struct fleet_member){ .state = MEMBER_CLAIMED, .site = site };
    site->used++;
}

void fleet_ready(struct fleet *fleet, struct fleet_member *member) {
    assert(member->state == MEMBER_STARTING);
    struct fleet_pool *pool = member->pool;
    /* No claim goes on waiting for its own member while another is ready. */
    if (pool->awaited)
        requeue(fleet, member->claim ? member->claim : pool->awaited->claim);
    unshelve(member);
    member->state = MEMBER_READY;
    shelve(member);
    pool->degraded = false;
}

struct fleet_member *fleet_take(struct fleet_pool *pool) {
    struct fleet_member *member = pool->ready;
    unshelve(member);
    member->state = MEMBER_CLAIMED;
    member->pool = NULL;
    return member;
}

/* Only a quiet spell resets the backoff: members that get ready and then die must slow down too.
 * Members that fail together count once. */
static void back_off(struct fleet_pool *pool, uint64_t now) {
    if (now < pool->retry_at)
        return;
    if (!pool->degraded && now - pool->retry_at > 2 * MAX_BACKOFF_MS)
        pool->failures = 0;
    pool->retry_at = now + MIN(FIRST_BACKOFF_MS << MIN(pool->failures, 16), MAX_BACKOFF_MS);
    pool->failures++;
}

static unsigned choice_bit(const struct fleet_claim *claim, const struct fleet_pool *pool) {
    for (size_t i = 0; i < claim->choice_count; i++)
        if (claim->choices[i] == pool)
            return 1U << i;
    return 0;
}

void fleet_failed(struct fleet_member *member, const struct wb_error *why, uint64_t now) {
    struct fleet_pool *pool = member->pool;
    struct fleet_claim *claim = member->claim;
    back_off(pool, now);
    pool->degraded = true;
    pool->last_error = *why;
    if (claim)
        claim->failed_choices |= choice_bit(claim, pool);
}

void fleet_building(struct fleet_pool *pool, uint64_t now) {
    pool->image = IMAGE_COMING;
    pool->expected_by = now + IMAGE_GRACE_MS;
}

void fleet_unbuilt(struct fleet_pool *pool, const struct wb_error *why) {
    pool->image = IMAGE_FAILED;
    pool->expected_by = 0;
    pool->last_error = *why;
}

static bool has_other_choice(const struct fleet_claim *claim) {
    for (size_t i = 0; i < claim->choice_count; i++)
        if (!(claim->failed_choices & 1U << i) && fleet_is_sound(claim->choices[i]))
            return true;
    return false;
}

void fleet_site_down(struct fleet *fleet, struct fleet_site *site) {
    site->down = true;
    struct fleet_pool *pool;
    struct fleet_member *member, *next;
    DL_FOREACH(fleet->pools, pool)
        DL_FOREACH_SAFE(pool->awaited, member, next)
            if (pool->site == site && has_other_choice(member->claim))
                requeue(fleet, member->claim);
}

void fleet_site_up(struct fleet *fleet, struct fleet_site *site) {
    site->down = false;
    struct fleet_pool *pool;
    DL_FOREACH(fleet->pools, pool)
        if (pool->site == site)
            pool->retry_at = 0;
}

bool fleet_is_sound(const struct fleet_pool *pool) {
    return !pool->site->down && (pool->ready || (!pool->degraded && fleet_can_start(pool)));
}

bool fleet_can_start(const struct fleet_pool *pool) {
    return pool->spare || (pool->image == IMAGE_AT_HAND && fleet_has_room(pool->site));
}

void fleet_terminating(struct fleet *fleet, struct fleet_member *member) {
    assert(member->state != MEMBER_TERMINATING);
    if (member->claim)
        requeue(fleet, member->claim);
    if (member->pool) {
        unshelve(member);
        member->pool->terminating_count++;
    }
    member->state = MEMBER_TERMINATING;
    member->site->terminating++;
}

void fleet_gone(struct fleet_member *member) {
    assert(member->state == MEMBER_TERMINATING);
    if (member->pool)
        member->pool->terminating_count--;
    member->site->terminating--;
    member->site->used--;
}
