/* funds.h: how a session comes by its slices of the budgets. No clock and no I/O.
 *
 * Every write of a session posts what it has spent, and may ask for a new slice. The store never
 * takes away what the agent may be counting on. A slice shrinks only here, and the agent hears of
 * that before the store does. */
#pragma once

#include "base/clock.h"
#include "core/life.h"

/* What a write does to the slice. */
enum ask_kind { ASK_KEEP, ASK_RELEASE, ASK_RENEW };

struct ask {
    enum ask_kind kind;
    uint64_t most, least;
};

enum verdict {
    VERDICT_NONE, /* it did not ask, or the write failed */
    VERDICT_GRANTED,
    VERDICT_SCARCE,    /* what is left of a budget is reserved for others */
    VERDICT_EXHAUSTED, /* until its period turns, or it is raised */
};

/* How one budget stands. */
struct standing {
    uint64_t spent, reserved, holders;
    bool exhausted;
};

/* Brings the meter up to now. life_next and life_step do so too. */
void funds_read(struct life *life, struct session_record *record,
                const struct surroundings *around);
/* Charges for the time in which no daemon had it. It follows life_adopt. */
void funds_adopt(struct life *life, struct session_record *record,
                 const struct surroundings *around);
/* What a record has cost by now, however long ago it was read. */
uint64_t funds_cost_at(const struct session_record *record, uint64_t unix_ms);
struct runway funds_runway(const struct life *life, const struct session_record *record,
                           uint64_t steady_ms);

/* For each write, once the record has its version. */
struct ask funds_post(struct life *life, struct session_record *record,
                      const struct surroundings *around);
/* For each write that has ended. */
void funds_answered(struct life *life, struct session_record *record,
                    const struct surroundings *around, uint64_t version, enum verdict verdict,
                    struct slice slice);

/* Asks each holder of a budget to give back what it has beyond `most`. */
struct recall {
    uint64_t most;
    bool anyway; /* and to ask again, even if it has less */
};

#define NO_RECALL ((struct recall){ NEVER, false })

static inline bool recall_is_due(struct recall recall) {
    return recall.most != NEVER || recall.anyway;
}

/* What one daemon knows of a budget. */
struct purse {
    struct standing standing;
    uint64_t largest; /* no slice of this daemon's sessions has more left */
};

/* For each report on a budget, with the slice that came with it. */
struct recall funds_judge(struct purse *purse, const struct standing *standing, uint64_t budget_usd,
                          uint64_t granted);
void funds_recall(struct life *life, struct session_record *record,
                  const struct surroundings *around, struct recall recall);
/* 0 is none. */
void funds_set_cap(struct life *life, struct session_record *record,
                   const struct surroundings *around, uint64_t cap);
