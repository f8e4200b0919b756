/* Which budget is in force. */
#include "tenants/private.h"

bool tenants_budget_is_revised(const struct tenants *tenants, const char *id) {
    const struct tenant *tenant = tenant_lookup(tenants, id);
    return tenant && tenant->has_revised_budget && (!*id || tenant_terms(tenant));
}

struct budget tenants_budget(const struct tenants *tenants, const char *id) {
    if (tenants_budget_is_revised(tenants, id))
        return tenant_lookup(tenants, id)->revised_budget;
    const struct tenant_config *terms = tenants_find(tenants, id);
    return !*id ? tenants->deployment_budget : terms ? terms->budget : NO_BUDGET;
}

void budget_touched(const struct tenants *tenants, const char *id) {
    if (tenants->notify)
        tenants->notify(tenants->notify_data, id);
}

void tenants_watch_budgets(struct tenants *tenants, tenants_notify *notify, void *data) {
    tenants->notify = notify;
    tenants->notify_data = data;
    budget_touched(tenants, "");
    for (const struct tenant *tenant = tenants->all; tenant; tenant = tenant->hh.next)
        budget_touched(tenants, tenant->id);
}
