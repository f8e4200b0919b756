/* Follows the budgets: how each stands, who holds a slice of it, and when they must give some back.
 */
#include <assert.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "engine/till.h"
#include "loop/json.h"
#include "loop/log.h"

struct account *account_find(const struct till *till, const char *tenant) {
    struct account *account;
    HASH_FIND_STR(till->tenants, tenant, account);
    return account;
}

static struct account *account_ensure(struct till *till, const char *tenant) {
    struct account *account = account_find(till, tenant);
    if (account)
        return account;
    account = NEW(struct account);
    account->budget = NO_BUDGET;
    TEXT_COPY(account->tenant, tenant);
    HASH_ADD_STR(till->tenants, tenant, account);
    return account;
}

static void mark_due(struct till *till, struct account *account) {
    if (!account->is_due)
        LL_PREPEND2(till->due, account, next_due);
    account->is_due = true;
    timer_set(till->auditor, 0);
}

void till_join(struct session *session) {
    session->account = account_ensure(session->engine->till, session->record.tenant);
    DL_APPEND2(session->account->sessions, session, prev_spender, next_spender);
}

/* The auditor frees an account that is no longer needed, since a recall may be walking it now. */
void till_leave(struct session *session) {
    struct account *account = session->account;
    DL_DELETE2(account->sessions, session, prev_spender, next_spender);
    session->account = NULL;
    if (!account->sessions && account->budget.usd == NEVER)
        mark_due(session->engine->till, account);
}

struct named_budget account_name(const struct till *till, const struct account *account) {
    return (struct named_budget){ account == &till->deployment ? NULL : account->tenant,
                                  account->budget };
}

const char *account_scope(const struct till *till, const struct account *account) {
    return account == &till->deployment ? "deployment"
           : account == &till->pools    ? "pools"
                                        : "tenant";
}

/* Each moves on from its timer, so that none ends under this walk. */
static void recall_from(const struct account *account, struct recall recall) {
    struct session *session;
    DL_FOREACH2(account->sessions, session, next_spender) {
        struct surroundings around = session_surroundings(session);
        funds_recall(&session->life, &session->record, &around, recall);
        timer_set(session->timer, 0);
    }
}

static void recall_slices(struct till *till, const struct account *account, struct recall recall) {
    if (!recall_is_due(recall))
        return;
    recall_from(account, recall);
    if (account == &till->deployment)
        for (const struct account *each = till->tenants; each; each = each->hh.next)
            recall_from(each, recall);
    if (!*account->tenant)
        warmth_post(till->warmth);
}

static void announce(struct till *till, const struct account *account, const struct budget *budget,
                     const char *type, const struct standing *standing) {
    const char *scope = account_scope(till, account);
    log_warn(type, "scope", scope, "tenant", *account->tenant ? account->tenant : NULL);
    engine_audit(till->engine, type, account->tenant,
                 json_pack("{ss so ss so so}", "scope", scope, "usd", json_usd(budget->usd), "per",
                           period_names[budget->per], "spent_usd", json_usd(standing->spent),
                           "resets_at", json_time(period_end(budget->per, clock_unix_ms()))));
}

void account_learn(struct till *till, struct account *account, const struct budget *asked,
                   const struct pot_report *report, uint64_t granted) {
    if (report->is_newly_low)
        announce(till, account, asked, "budget.warning", &report->standing);
    if (report->is_newly_exhausted)
        announce(till, account, asked, "budget.exhausted", &report->standing);
    if (!report->is_given || !budget_equal(asked, &account->budget)) {
        account->purse.largest = MAX(account->purse.largest, granted);
        return;
    }
    account->known_at = clock_unix_ms();
    recall_slices(till, account,
                  funds_judge(&account->purse, &report->standing, asked->usd, granted));
}

static void set_budget(struct till *till, struct account *account, struct budget budget) {
    bool has_changed = !budget_equal(&budget, &account->budget);
    account->budget = budget;
    account->has_changed |= has_changed;
    if (has_changed || budget.usd != NEVER)
        mark_due(till, account);
}

static void on_budget_touched(void *data, const char *id) {
    struct till *till = data;
    struct budget budget = tenants_budget(till->engine->tenants, id);
    struct budget whole = { budget.usd, NEVER, budget.per };
    if (!*id) {
        set_budget(till, &till->deployment, whole);
        set_budget(till, &till->pools, (struct budget){ budget.pools_usd, NEVER, budget.per });
    } else if (budget.usd != NEVER || account_find(till, id)) {
        set_budget(till, account_ensure(till, id), whole);
    }
}

static void audit(void *data) {
    struct till *till = data;
    AUTO_FREE struct account **batch = xcalloc(LEDGER_MAX_STANDINGS, sizeof *batch);
    size_t count = 0;
    while (till->due && count < LEDGER_MAX_STANDINGS) {
        struct account *account = till->due;
        till->due = account->next_due;
        account->is_due = false;
        if (account->has_changed)
            recall_slices(till, account, (struct recall){ NEVER, true });
        account->has_changed = false;
        if (account->budget.usd != NEVER) {
            batch[count++] = account;
        } else if (*account->tenant && !account->sessions) {
            assert(till->tenants);
            HASH_DEL(till->tenants, account);
            free(account);
        }
    }
    if (count > 0)
        statement_read(till, batch, count, NULL, NULL);
    if (till->due)
        timer_set(till->auditor, 0);
}

void till_open(struct engine *engine) {
    struct till *till = engine->till = NEW(struct till);
    *till = (struct till){ .engine = engine,
                           .deployment.budget = NO_BUDGET,
                           .pools.budget = NO_BUDGET,
                           .auditor = timer_new(engine->options.loop, audit, till),
                           .named_tenants = json_object() };
    till->warmth = warmth_new(till);
    tenants_watch_budgets(engine->tenants, on_budget_touched, till);
}

void till_flush(struct engine *engine) {
    if (engine->till)
        warmth_post(engine->till->warmth);
}

void till_close(struct engine *engine) {
    struct till *till = engine->till;
    if (!till)
        return;
    struct account *account = till->tenants;
    HASH_CLEAR(hh, till->tenants);
    for (struct account *next; account; account = next) {
        next = account->hh.next;
        free(account);
    }
    warmth_free(till->warmth);
    timer_free(till->auditor);
    json_decref(till->named_tenants);
    free(till);
}
