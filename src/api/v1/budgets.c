/* Reading and changing budgets. `call->name` is the path's tenant, or "" for the deployment. */
#include "api/v1/budgets.h"

#include <strings.h>

#include "api/fields.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/json.h"

static int read_amount(const json_t *given, const char *name, uint64_t *amount,
                       struct wb_error *err) {
    if (!field_is_none(given, name))
        return field_quantity(given, name, WB_UNIT_USD, 0, MAX_USD, amount, err);
    *amount = NEVER;
    return 0;
}

static int read_period(const json_t *given, enum period *per, struct wb_error *err) {
    const char *word = period_names[*per];
    if (field_text(given, "per", &word, err) < 0)
        return -1;
    for (*per = 0; period_names[*per]; ++*per)
        if (strcasecmp(word, period_names[*per]) == 0)
            return 0;
    return wb_fail(err, WB_INVALID, "per: it must be hour, day or month");
}

static int read_budget(json_t *given, bool has_pools, struct budget *budget, struct wb_error *err) {
    if (fields_check(given, NAMES("usd", "per", has_pools ? "pools_usd" : NULL), err) < 0 ||
        read_amount(given, "usd", &budget->usd, err) < 0 ||
        read_amount(given, "pools_usd", &budget->pools_usd, err) < 0)
        return -1;
    return read_period(given, &budget->per, err);
}

int field_budget(const json_t *object, struct budget *budget, struct wb_error *err) {
    json_t *given = field(object, "budget");
    if (given && !field_is_none(object, "budget") && read_budget(given, false, budget, err) < 0)
        return wb_explain(err, "budget");
    return 0;
}

json_t *budget_json(struct budget budget) {
    return budget.usd == NEVER
               ? json_null()
               : json_pack("{so ss}", "usd", json_usd(budget.usd), "per", period_names[budget.per]);
}

/* `state` is the size of the page. */
static void on_budgets(void *data, const struct wb_error *error, json_t *budgets) {
    struct call *call = data;
    if (error->code) {
        call_fail(call, error);
        return;
    }
    size_t tenants = 0, i;
    const json_t *budget;
    json_t *last = json_null();
    json_array_foreach(budgets, i, budget) {
        last = json_object_get(budget, "tenant");
        tenants += json_is_string(last);
    }
    bool is_full = call->state && tenants == *(size_t *)call->state;
    call_reply(call, 200,
               json_pack("{sO sO?}", "budgets", budgets, "next_cursor", is_full ? last : NULL));
}

void v1_budgets(struct call *call) {
    const char *cursor = http_query(call->request, "cursor"), *tenant;
    struct wb_error err;
    size_t *limit = call->state = NEW(size_t);
    call->free_state = free;
    if (call_read_tenant(call, &tenant, &err) < 0 || query_page_size(call, limit, &err) < 0)
        call_fail(call, &err);
    else
        engine_budgets(call->api->engine, tenant, cursor ?: "", *limit, on_budgets, call);
}

static void on_revised(void *data, const struct tenants_result *result) {
    struct call *call = data;
    struct engine *engine = call->api->engine;
    if (result->error.code) {
        call_fail(call, &result->error);
        return;
    }
    struct budget budget = tenants_budget(engine_tenants(engine), call->name);
    engine_audit(engine, "budget.updated", call->name,
                 json_pack("{so so ss ss}", "usd", json_usd(budget.usd), "pools_usd",
                           json_usd(budget.pools_usd), "per", period_names[budget.per], "token",
                           call->caller.token_id));
    if (call->json)
        engine_budgets(engine, *call->name ? call->name : NULL, "", *call->name != '\0', on_budgets,
                       call);
    else
        call_reply(call, 204, NULL);
}

/* What the body does not give stays as it is. */
static int read_revision(const struct call *call, struct budget *budget, struct wb_error *err) {
    if (read_budget(call->json, !*call->name, budget, err) < 0)
        return -1;
    if (!field(call->json, "usd") && !field(call->json, "pools_usd") && !field(call->json, "per"))
        return wb_fail(err, WB_INVALID, "usd: it is required; for no limit, write \"none\"");
    return 0;
}

void v1_put_budget(struct call *call) {
    struct tenants *tenants = engine_tenants(call->api->engine);
    struct budget budget = tenants_budget(tenants, call->name);
    struct wb_error err;
    call->on_left = NULL;
    if (read_revision(call, &budget, &err) < 0)
        call_fail(call, &err);
    else
        tenants_revise_budget(tenants, call->name, &budget, on_revised, call);
}

void v1_delete_budget(struct call *call) {
    tenants_revise_budget(engine_tenants(call->api->engine), call->name, NULL, on_revised, call);
}
