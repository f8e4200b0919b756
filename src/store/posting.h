/* posting.h: spend on its way to scripts/books.lua, and what that answers. */
#pragma once

#include <jansson.h>

#include "base/budget.h"
#include "core/funds.h"

/* Whatever spends is held to two budgets. The own one is its tenant's, or that of the pools. */
enum pot { POT_OWN, POT_DEPLOYMENT, POT_COUNT };

struct posting {
    uint64_t now; /* Unix milliseconds */
    struct budget budgets[POT_COUNT];
    struct ask ask;
    struct spend confirmed; /* of a session: an emptied store does not count this again */
};

struct pot_report {
    bool is_given; /* there is such a budget */
    struct standing standing;
    bool refuses;
    bool is_newly_low, is_newly_exhausted; /* each is told to one asker only */
};

struct receipt {
    enum verdict verdict;
    struct slice slice;
    struct pot_report pots[POT_COUNT];
};

#define RECEIPT_WORDS (2 + POT_COUNT)

/* NULL if it has no limit. */
json_t *budget_encode(const struct budget *budget);
json_t *posting_encode(const struct posting *posting, const struct meter *meter);
json_t *posting_encode_session(const struct posting *posting, const struct session_record *record);

struct slice slice_decode(const char *text);
struct pot_report pot_report_decode(const char *text);
struct receipt receipt_decode(const char *const words[RECEIPT_WORDS]);
