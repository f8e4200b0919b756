/* fleet_private.h: the moves of fleet.c that plan.c makes. */
#pragma once

#include "core/fleet.h"

/* Takes a queued claim out of the queue, to wait for a spare member. */
void fleet_bind(struct fleet *fleet, struct fleet_claim *claim, struct fleet_member *member);
/* Takes the oldest ready member out of its pool for good. */
struct fleet_member *fleet_take(struct fleet_pool *pool);
/* It has a member that is starting for nobody, or all that it needs to start one. */
bool fleet_has_room(const struct fleet_site *site);
bool fleet_can_start(const struct fleet_pool *pool);
