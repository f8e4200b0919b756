#include "api/fields.h"
#include "api/v1/v1.h"
#include "base/clock.h"

void v1_pools(struct call *call) {
    const struct engine *engine = call->api->engine;
    const struct tenant_config *tenant = tenants_find(engine_tenants(engine), call->caller.tenant);
    json_auto_t *all = engine_pools(engine);
    json_t *shown = json_array(), *pool;
    size_t i;
    json_array_foreach(all, i, pool) {
        if (tenant) /* what `setup` prints is the operator's */
            json_object_set_new(json_object_get(pool, "build"), "output", json_string(""));
        if (!tenant || tenant_may_use(tenant, json_string_value(json_object_get(pool, "template"))))
            json_array_append(shown, pool);
    }
    call_reply(call, 200, json_pack("{so}", "pools", shown));
}

static int read_change(json_t *body, struct pool_change *change, struct wb_error *err) {
    uint64_t *values = change->values;
    bool disabled = false;
    for (enum pool_setting setting = 0; setting < POOL_SETTINGS; setting++) {
        change->given[setting] = json_object_get(body, pool_setting_names[setting]) != NULL;
        values[setting] = NEVER;
    }
    if (fields_check(body, NAMES("provider", "min", "max", "disabled", "expires_in"), err) < 0 ||
        field_text(body, "provider", &change->provider, err) < 0 ||
        field_quantity(body, "min", WB_UNIT_COUNT, 0, SIZING_MAX, &values[POOL_MIN], err) < 0 ||
        field_quantity(body, "max", WB_UNIT_COUNT, 0, SIZING_MAX, &values[POOL_MAX], err) < 0 ||
        field_flag(body, "disabled", &disabled, err) < 0 ||
        field_expiry(body, &change->expires_in_ms, err) < 0)
        return -1;
    values[POOL_DISABLED] = disabled ? 1 : NEVER;
    if (values[POOL_MIN] != NEVER && values[POOL_MIN] > values[POOL_MAX])
        return wb_fail(err, WB_INVALID, "min is above max");
    return 0;
}

static void on_changed(void *call, const struct wb_error *error, json_t *answer) {
    (void)answer;
    if (error->code)
        call_fail(call, error);
    else
        v1_pools(call);
}

void v1_update_pools(struct call *call) {
    struct pool_change change = { .template = call->name, .token_id = call->caller.token_id };
    struct wb_error err;
    call->on_left = NULL;
    if (read_change(call->json, &change, &err) < 0)
        call_fail(call, &err);
    else
        engine_change_pools(call->api->engine, &change, on_changed, call);
}
