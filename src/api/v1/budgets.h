/* budgets.h: a tenant's budget, as part of the tenant. */
#pragma once

#include "api/call.h"

/* The field `budget`, as fields.h would read it. */
int field_budget(const json_t *object, struct budget *budget, struct wb_error *err);
/* Null if it has no limit. */
json_t *budget_json(struct budget budget);
