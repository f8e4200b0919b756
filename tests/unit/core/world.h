/* world.h: a fleet in fake time. Pools are A, B and C; members and claims are numbered from 0. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "core/fleet.h"

#define WORLD_SIZE 4096

struct world {
    uint64_t now, wake_at;
    struct fleet fleet;
    struct fleet_site sites[2];
    struct fleet_pool pools[3]; /* A and B share the first site, and C has the second */
    struct fleet_member members[WORLD_SIZE];
    struct fleet_claim claims[WORLD_SIZE];
    bool gone[WORLD_SIZE], settled[WORLD_SIZE]; /* by member; by claim */
    size_t member_count, claim_count;
    char trace[1024];
};

extern struct world world;

void world_begin(size_t capacity, size_t target_of_a);
/* `pools` are letters, in order of preference. */
void claim(const char *pools, uint64_t wait_ms);
void ready(size_t member);
void fail(size_t member);
void stop(size_t member);
void gone(size_t member);
/* Carries out every order, and tells them: "start A; grant 0 to 0 warm". */
const char *plan(void);

#define ORDERS(expected) cr_assert_str_eq(plan(), expected)
