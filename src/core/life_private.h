/* life_private.h: what the files that keep a life's books share with those that plan. */
#pragma once

#include "core/life.h"

#define SAVE_INTERVAL_MS (2 * SECOND_MS)

/* How long it may be idle before it is frozen, for whichever reason; or NEVER. */
uint64_t life_idle_limit(const struct wb_policy *policy);

/* funds.c */
bool funds_are_dry(const struct session_record *record);
bool funds_are_capped(const struct session_record *record);
bool funds_allow_claim(const struct session_record *record, const struct surroundings *around);
bool funds_are_needed(const struct life *life, const struct session_record *record);
bool funds_should_ask(const struct life *life, const struct session_record *record,
                      const struct surroundings *around);

/* One call of life_next. Each plan returns whether it has chosen a move. */
struct turn {
    struct life *life;
    const struct session_record *record;
    const struct surroundings *around;
    struct move move;
};

/* life_plan.c */
bool turn_choose(struct turn *turn, enum move_type type);
bool turn_step(struct turn *turn, enum session_event event);
bool turn_calls_away(struct turn *turn);
/* If it is not, the caller comes back when it is. */
bool turn_is_due(struct turn *turn, uint64_t steady_ms);

/* funds_plan.c */
/* What a lack of money forces. */
bool plan_ceilings(struct turn *turn);
/* Keeps the agent and the store up with the meter. */
bool plan_lease(struct turn *turn);
bool plan_posting(struct turn *turn);
