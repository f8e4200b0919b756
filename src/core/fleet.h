/* fleet.h: pools, capacity and the queue of claims. No clock, no I/O and no allocation.
 *
 * The caller embeds these structs in its own, reports what happens, and then calls fleet_next and
 * carries out its orders until there are none. Each order is worked out from the present state, so
 * no sequence of events can leave a need unmet. Times are milliseconds on any steady clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <warmbox/error.h>

#define FLEET_MAX_CHOICES 8

/* A provider's room. Every sandbox takes some, from before it is created until it is gone. */
struct fleet_site {
    size_t capacity; /* set by the caller */
    size_t used, terminating;
    size_t promised; /* scratch: terminations that claims earlier in the queue wait for */
};

/* A member only moves down this list, so none serves twice. */
enum member_state { MEMBER_STARTING, MEMBER_READY, MEMBER_CLAIMED, MEMBER_TERMINATING };

struct fleet_member {
    enum member_state state;
    struct fleet_site *site;
    struct fleet_pool *pool;   /* NULL once claimed */
    struct fleet_claim *claim; /* the one that waits for it to start */
    struct fleet_member *prev, *next;
};

struct fleet_pool {
    /* Set by the caller. To retire a pool, withdraw its claims and set its target to 0. */
    struct fleet_site *site;
    size_t target, max_starting;

    struct fleet_member *ready, *spare, *awaited; /* the last two are starting; oldest first */
    size_t ready_count, spare_count, awaited_count, terminating_count;
    bool degraded; /* the latest start failed, with `last_error` */
    struct wb_error last_error;
    unsigned failures;
    uint64_t retry_at, rest_until; /* refill waits for both */
    struct fleet_pool *prev, *next;
};

struct fleet_claim {
    /* Set by the caller. */
    struct fleet_pool *choices[FLEET_MAX_CHOICES]; /* in order of preference */
    size_t choice_count;
    uint64_t give_up_at; /* if there is still no room by then */

    bool queued, waited;
    struct fleet_member *member; /* the one that is starting for it */
    unsigned failed_choices;     /* a bit for each */
    struct fleet_claim *prev, *next;
};

struct fleet {
    size_t queue_limit; /* set by the caller */
    struct fleet_pool *pools;
    struct fleet_claim *queue;
    size_t queue_length;
};

enum order_type {
    ORDER_NONE,   /* until something happens, or `wake_at` */
    ORDER_START,  /* create a sandbox for `pool`, and pass it to fleet_started with `claim` */
    ORDER_STOP,   /* pass `member` to fleet_terminating, and destroy it */
    ORDER_GRANT,  /* `claim` has left the fleet, with `member` of `pool` */
    ORDER_REFUSE, /* `claim` has left the fleet, with `error` */
};

struct order {
    enum order_type type;
    struct fleet_pool *pool;
    struct fleet_member *member;
    struct fleet_claim *claim;
    uint64_t wake_at;
    struct wb_error error;
};

struct order fleet_next(struct fleet *fleet, uint64_t now);

void fleet_add_pool(struct fleet *fleet, struct fleet_pool *pool);
/* Returns false, and does nothing, while the pool has members. */
bool fleet_remove_pool(struct fleet *fleet, struct fleet_pool *pool);

void fleet_claim(struct fleet *fleet, struct fleet_claim *claim);
/* Does nothing to a claim that has left the fleet. */
void fleet_withdraw(struct fleet *fleet, struct fleet_claim *claim);

void fleet_started(struct fleet *fleet, struct fleet_member *member, struct fleet_pool *pool,
                   struct fleet_claim *claim);
/* For a sandbox that was there before: it takes room, even beyond capacity. */
void fleet_adopted(struct fleet_member *member, struct fleet_site *site);
void fleet_ready(struct fleet *fleet, struct fleet_member *member);
/* An unclaimed member did not start, or died. fleet_terminating must follow. */
void fleet_failed(struct fleet_member *member, const struct wb_error *why, uint64_t now);
void fleet_terminating(struct fleet *fleet, struct fleet_member *member);
void fleet_gone(struct fleet_member *member);
