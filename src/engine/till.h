/* till.h: what the files that count money share. */
#pragma once

#include "engine/private.h"
#include "store/ledger.h"

/* Whoever spends or has a budget: a tenant, the pools, or the deployment as a whole. */
struct account {
    char tenant[CONFIG_NAME_SIZE];
    struct budget budget;
    struct purse purse;
    uint64_t known_at; /* the Unix time of its standing */
    bool is_due;       /* its standing is to be read */
    bool has_changed;  /* and its sessions are to ask again */
    struct session *sessions;
    struct account *next_due;
    UT_hash_handle hh;
};

struct till {
    struct engine *engine;
    struct account deployment, pools, *tenants;
    struct account *due;
    struct timer *auditor;
    struct warmth *warmth;
    json_t *named_tenants; /* as keys: those that the metrics tell apart */
};

/* accounts.c */
struct account *account_find(const struct till *till, const char *tenant);
/* As the ledger names it. */
struct named_budget account_name(const struct till *till, const struct account *account);
/* What the API calls it. */
const char *account_scope(const struct till *till, const struct account *account);
/* `granted` is what is left of the slice that came with the report. */
void account_learn(struct till *till, struct account *account, const struct budget *asked,
                   const struct pot_report *report, uint64_t granted);

/* warmth.c */
struct warmth *warmth_new(struct till *till);
void warmth_free(struct warmth *warmth);
/* Unless it has nothing to say. */
void warmth_post(struct warmth *warmth);
/* Brings it and the metrics up to now, and returns what it has not posted. */
uint64_t warmth_read(struct warmth *warmth);
/* Adds that to the rows of a cost report. */
void warmth_add_rows(struct warmth *warmth, const char *by, json_t *rows);
uint64_t warmth_rate(const struct warmth *warmth);

/* till.c */
/* Brings its meter and the metrics up to now, and returns what it has not posted. */
struct spend till_read(struct session *session);

/* statements.c */
/* Reads how these accounts stand, and learns from it. `done` may be NULL. */
void statement_read(struct till *till, struct account *const *accounts, size_t count,
                    engine_answer *done, void *data);
