#include "api/v1/v1.h"

extern const char openapi_document[];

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

void v1_metrics(struct call *call) {
    struct buffer text = { 0 };
    engine_metrics(call->api->engine, &text);
    call_reply_bytes(call, 200, "text/plain; version=0.0.4; charset=utf-8", &text);
}

void v1_health(struct call *call) {
    call_reply(call, 200, json_pack("{ss}", "status", "ok"));
}

void v1_readiness(struct call *call) {
    struct wb_error err;
    if (engine_check_ready(call->api->engine, &err) < 0)
        call_fail(call, &err);
    else
        v1_health(call);
}

void v1_openapi(struct call *call) {
    struct buffer text = { 0 };
    buffer_puts(&text, openapi_document);
    call_reply_bytes(call, 200, JSON_TYPE, &text);
}
