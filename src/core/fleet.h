/* fleet.h: pools, capacity and the queue of claims. No clock and no I/O.
 *
 * The caller embeds these structs in its own, reports what happens, and then calls fleet_next and
 * carries out its orders until there are none. Each order is worked out from the present state, so
 * no sequence of events can leave a need unmet. Times are milliseconds on any steady clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <warmbox/error.h>

#include "core/sizing.h"

#define FLEET_MAX_CHOICES 8

/* A provider's room. Every sandbox takes some, from before it is created until it is gone. */
struct fleet_site {
    size_t capacity; /* set by the caller */
    size_t used, terminating;
    bool down;       /* its breaker is open: it is not refilled, and is a claim's last resort */
    bool sparing;    /* set by the caller: memory is tight, so no member is kept but for a claim */
    bool starved;    /* likewise: nor is one started for a claim */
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

/* Only with the first can a pool start a member. */
enum image_state { IMAGE_AT_HAND, IMAGE_COMING, IMAGE_FAILED };

struct fleet_pool {
    /* Set by the caller. To retire a pool, withdraw its claims and set its target to 0. */
    struct fleet_site *site;
    size_t target;
    struct sizing *sizing; /* or NULL. It is told of each claim, and sets the target */
    size_t max_starting;   /* 0 lets it follow the demand */
    bool disabled;         /* it keeps no member, and no claim may choose it */
    bool probes; /* claims may go elsewhere, so while degraded it starts a member by itself */
    enum image_state image;
    uint64_t expected_by; /* until then, claims that prefer it wait for its image */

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
    uint64_t image_by;   /* it waits this long, at least, for an image */

    bool queued, waited;
    bool counted;                /* by a pool's sizing */
    struct fleet_member *member; /* the one that is starting for it */
    unsigned failed_choices;     /* a bit for each */
    struct fleet_claim *prev, *next;
};

struct fleet {
    size_t queue_limit; /* set by the caller */
    bool unfunded;      /* likewise: no member is kept or started, but for a claim */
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

/* Follows a change in its sizing. Returns whether the target has changed. */
bool fleet_retarget(struct fleet_pool *pool);
/* The members that it would keep if money were no object, and those that it does keep. */
size_t fleet_wanted(const struct fleet_pool *pool);
size_t fleet_target(const struct fleet *fleet, const struct fleet_pool *pool);

/* A new pool has no image yet; an attempt to get it has failed. */
void fleet_building(struct fleet_pool *pool, uint64_t now);
void fleet_unbuilt(struct fleet_pool *pool, const struct wb_error *why);
/* The claims that wait for a start there, and have another choice, go on to it. */
void fleet_site_down(struct fleet *fleet, struct fleet_site *site);
void fleet_site_up(struct fleet *fleet, struct fleet_site *site);
/* Whether a claim would be served there now, as far as anyone knows. */
bool fleet_is_sound(const struct fleet_pool *pool);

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
