/* What has been spent, for those who ask. Each figure is the ledger's, plus what this daemon has
 * not posted yet. Calls to the store take effect in order, so the two never overlap. */
#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/till.h"
#include "loop/json.h"

#define LABEL_PREFIX "label:"

static const char *row_key(const struct session_record *record, const char *by) {
    if (!text_starts(by, LABEL_PREFIX))
        return text_equal(by, "tenant")     ? record->tenant
               : text_equal(by, "template") ? record->template
                                            : record->provider;
    const char *name = by + strlen(LABEL_PREFIX);
    for (size_t i = 0; i < record->labels.count; i++)
        if (text_starts(record->labels.items[i], name) &&
            record->labels.items[i][strlen(name)] == '=')
            return record->labels.items[i] + strlen(name) + 1;
    return NULL;
}

static void add_rows(const struct account *account, const char *by, json_t *rows) {
    struct session *session;
    DL_FOREACH2(account->sessions, session, next_spender) {
        struct spend unposted = till_read(session);
        const char *key = row_key(&session->record, by);
        cost_rows_add(rows, key, COST_RUNNING, (int64_t)unposted.running);
        cost_rows_add(rows, key, COST_SUSPENDED, (int64_t)unposted.suspended);
        cost_rows_add(rows, key, COST_SAVED, (int64_t)unposted.saved);
    }
}

void engine_cost(struct engine *engine, const struct cost_query *query, ledger_summed *done,
                 void *data) {
    const struct till *till = engine->till;
    json_t *rows = json_object();
    for (const struct account *account = till->tenants; account; account = account->hh.next)
        if (!query->tenant || text_equal(query->tenant, account->tenant))
            add_rows(account, query->by, rows);
    if (!query->tenant)
        warmth_add_rows(till->warmth, query->by, rows);
    ledger_sum(engine->redis, clock_unix_ms(), query, rows, done, data);
}

static uint64_t unposted_by(const struct till *till, const struct account *account) {
    uint64_t total = *account->tenant ? 0 : warmth_read(till->warmth);
    struct session *session;
    DL_FOREACH2(account->sessions, session, next_spender) {
        struct spend unposted = till_read(session);
        total += spend_total(&unposted);
    }
    if (account == &till->deployment)
        for (const struct account *each = till->tenants; each; each = each->hh.next)
            total += unposted_by(till, each);
    return total;
}

/* An account may have gone by the time of the answer, so an entry copies what it needs. */
struct entry {
    char tenant[CONFIG_NAME_SIZE];
    struct account *fixed; /* NULL for a tenant's */
    const char *scope;
    struct budget budget;
    uint64_t unposted;
};

struct statement {
    struct till *till;
    uint64_t now;
    engine_answer *done;
    void *data;
    size_t count;
    struct entry entries[];
};

static json_t *describe(const struct statement *statement, const struct entry *entry,
                        const struct standing *standing) {
    const struct budget *budget = &entry->budget;
    uint64_t spent = standing->spent + entry->unposted;
    /* clang-format off */
    return json_pack("{ss so so ss so so so sb so sb}",
        "scope", entry->scope,
        "tenant", json_text(entry->tenant),
        "usd", json_usd(budget->usd),
        "per", period_names[budget->per],
        "spent_usd", json_usd(spent),
        "reserved_usd", json_usd(clock_until(entry->unposted, standing->reserved)),
        "remaining_usd", json_usd(clock_until(spent, budget->usd)),
        "exhausted", standing->exhausted || spent >= budget->usd,
        "resets_at", json_time(period_end(budget->per, statement->now)),
        "revised", tenants_budget_is_revised(statement->till->engine->tenants, entry->tenant));
    /* clang-format on */
}

static void on_stood(void *data, const struct wb_error *error, const struct pot_report *reports) {
    AUTO_FREE struct statement *statement = data;
    json_auto_t *budgets = json_array();
    for (size_t i = 0; i < statement->count && !error->code; i++) {
        const struct entry *entry = &statement->entries[i];
        struct account *account = entry->fixed ?: account_find(statement->till, entry->tenant);
        if (account)
            account_learn(statement->till, account, &entry->budget, &reports[i], 0);
        if (statement->done)
            json_array_append_new(budgets, describe(statement, entry, &reports[i].standing));
    }
    if (statement->done)
        statement->done(statement->data, error, budgets);
}

void statement_read(struct till *till, struct account *const *accounts, size_t count,
                    engine_answer *done, void *data) {
    struct statement *statement = xcalloc(1, sizeof *statement + count * sizeof(struct entry));
    *statement = (struct statement){ till, clock_unix_ms(), done, data, count };
    AUTO_FREE struct named_budget *names = xcalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = &statement->entries[i];
        *entry = (struct entry){ .fixed = *accounts[i]->tenant ? NULL : accounts[i],
                                 .scope = account_scope(till, accounts[i]),
                                 .budget = accounts[i]->budget,
                                 .unposted = done ? unposted_by(till, accounts[i]) : 0 };
        TEXT_COPY(entry->tenant, accounts[i]->tenant);
        names[i] = account_name(till, accounts[i]);
    }
    ledger_standings(till->engine->redis, statement->now, names, count, on_stood, statement);
}

static int by_tenant(const void *left, const void *right) {
    return strcmp((*(struct account *const *)left)->tenant,
                  (*(struct account *const *)right)->tenant);
}

void engine_budgets(struct engine *engine, const char *tenant, const char *after, size_t limit,
                    engine_answer *done, void *data) {
    struct till *till = engine->till;
    AUTO_FREE struct account **found = xcalloc(HASH_COUNT(till->tenants) + 2, sizeof *found);
    size_t fixed = 0;
    if (!tenant && !*after && till->deployment.budget.usd != NEVER)
        found[fixed++] = &till->deployment;
    if (!tenant && !*after && till->pools.budget.usd != NEVER)
        found[fixed++] = &till->pools;
    size_t count = 0;
    for (struct account *account = till->tenants; account; account = account->hh.next)
        if (account->budget.usd != NEVER && strcmp(account->tenant, after) > 0 &&
            (!tenant || text_equal(tenant, account->tenant)))
            found[fixed + count++] = account;
    qsort(found + fixed, count, sizeof *found, by_tenant);
    statement_read(till, found, fixed + MIN(count, limit), done, data);
}

static void derive_budget(const struct till *till, const struct account *account) {
    struct wb_metrics *metrics = till->engine->metrics;
    const struct budget *budget = &account->budget;
    uint64_t spent = unposted_by(till, account);
    if (budget->usd == NEVER)
        return;
    bool is_current = account->known_at >= period_start(budget->per, clock_unix_ms());
    struct standing standing = is_current ? account->purse.standing : (struct standing){ 0 };
    spent += standing.spent;
    double remaining = (double)clock_until(spent, budget->usd) / USD;
    if (account == &till->pools) {
        wb_metrics_add(metrics, WB_METRIC_POOLS_BUDGET_REMAINING, NULL, remaining);
        return;
    }
    const char *const *labels = WB_LABELS(account->tenant);
    wb_metrics_add(metrics, WB_METRIC_BUDGET_USD, labels, (double)budget->usd / USD);
    wb_metrics_add(metrics, WB_METRIC_BUDGET_REMAINING, labels, remaining);
    wb_metrics_add(metrics, WB_METRIC_BUDGET_EXHAUSTED, labels,
                   standing.exhausted || remaining == 0);
}

void till_derive_metrics(struct engine *engine) {
    const struct till *till = engine->till;
    derive_budget(till, &till->deployment); /* which reads every meter */
    derive_budget(till, &till->pools);
    for (const struct account *account = till->tenants; account; account = account->hh.next)
        if (account->budget.usd != NEVER)
            derive_budget(till, account);
}
