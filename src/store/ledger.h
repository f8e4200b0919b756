/* ledger.h: what has been spent, and how budgets stand. The calls have the contract of store.h's.
 */
#pragma once

#include "store/posting.h"
#include "store/redis.h"

#define LEDGER_MAX_ROWS 100000
#define LEDGER_MAX_STANDINGS 1024

/* `receipt` is NULL if it failed. */
typedef void ledger_posted(void *data, const struct receipt *receipt);

/* `places` is an object from "TEMPLATE PROVIDER" to its part of the meter's total: as last
 * confirmed, and now. `run` tells this meter from the node's earlier ones. */
void ledger_post_warm(struct redis *redis, const char *node, const char *run,
                      const struct posting *posting, const struct meter *meter, json_t *places,
                      ledger_posted *done, void *data);

/* A tenant's, or with "" that of the pools, or with NULL the deployment's. */
struct named_budget {
    const char *tenant;
    struct budget budget;
};

/* With a report for each budget, or an error. */
typedef void ledger_stood(void *data, const struct wb_error *error,
                          const struct pot_report *reports);

void ledger_standings(struct redis *redis, uint64_t now, const struct named_budget *budgets,
                      size_t count, ledger_stood *done, void *data);

enum cost_kind { COST_RUNNING, COST_SUSPENDED, COST_WARM, COST_SAVED, COST_KINDS };

extern const char *const cost_kind_names[COST_KINDS + 1];

struct cost_query {
    const char *by;        /* "tenant", "template", "provider" or "label:KEY" */
    const char *tenant;    /* or NULL for all, and the pools */
    uint64_t since, until; /* Unix milliseconds; 0 and NEVER for all that is kept */
    bool is_former;        /* no tenant has that id now, so all count that ever had it */
};

struct cost_report {
    struct wb_error error;
    uint64_t since, until; /* as widened to what the ledger can tell */
    bool labels_overflowed;
    json_t *rows; /* from "=KEY", or "" for what has no key, to an array by cost_kind */
};

typedef void ledger_summed(void *data, const struct cost_report *report);

/* `key` may be NULL. */
void cost_rows_add(json_t *rows, const char *key, enum cost_kind kind, int64_t amount);
/* Takes `unposted`: rows that count if the range holds `now`. */
void ledger_sum(struct redis *redis, uint64_t now, const struct cost_query *query, json_t *unposted,
                ledger_summed *done, void *data);
