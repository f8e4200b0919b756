/* life_private.h: what life.c, which keeps the books, shares with life_plan.c, which decides. */
#pragma once

#include "core/life.h"

#define SAVE_INTERVAL_MS (2 * SECOND_MS)

/* How long it may be idle before it is frozen, for whichever reason; or NEVER. */
uint64_t life_idle_limit(const struct wb_policy *policy);
