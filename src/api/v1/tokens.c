/* Issuing, listing and revoking tokens. */
#include <string.h>

#include "api/fields.h"
#include "api/v1/tenants.h"
#include "base/text.h"

#define MAX_NAME_BYTES 128

static void audit(const struct call *call, const char *type, const json_t *tokens) {
    size_t i;
    const json_t *token;
    json_array_foreach(tokens, i, token)
        engine_audit(
            call->api->engine, type, *call->name ? call->name : NULL,
            json_pack("{sO sO}", "token", field(token, "id"), "role", field(token, "role")));
}

static int read_request(const struct call *call, struct token_request *request,
                        struct wb_error *err) {
    const char *role = token_role_names[*call->name ? ROLE_MEMBER : ROLE_VIEWER];
    *request = (struct token_request){ .tenant = call->name, .key = call->key };
    if (fields_check(call->json, NAMES("role", "name"), err) < 0 ||
        field_text(call->json, "role", &role, err) < 0 ||
        field_check_name("role", role, token_role_names, err) < 0 ||
        field_text(call->json, "name", &request->name, err) < 0)
        return -1;
    request->role = (enum role)text_index(role, token_role_names);
    if (request->role != ROLE_VIEWER && !*call->name)
        return wb_fail(err, WB_INVALID,
                       "role: a member belongs to a tenant: use /v1/tenants/{id}/tokens");
    if (request->name && strlen(request->name) > MAX_NAME_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "name: longer than %d bytes", MAX_NAME_BYTES);
    return 0;
}

static void on_issued(void *call, const struct tenants_result *result) {
    if (result->error.code) {
        call_fail(call, &result->error);
        return;
    }
    audit(call, "token.issued", result->tokens);
    call_add_header(call, "Cache-Control", "no-store");
    call_reply(call, 201, json_incref(json_array_get(result->tokens, 0)));
}

void v1_issue_token(struct call *call) {
    struct token_request request;
    struct wb_error err;
    call->on_left = NULL;
    if (read_request(call, &request, &err) < 0)
        call_fail(call, &err);
    else
        tenants_issue(engine_tenants(call->api->engine), &request, on_issued, call);
}

static void refuse_unknown_tenant(struct call *call) {
    struct wb_error err;
    tenant_missing(&err);
    call_fail(call, &err);
}

void v1_list_tokens(struct call *call) {
    json_t *tokens = tenants_tokens(engine_tenants(call->api->engine), call->name);
    if (tokens)
        call_reply(call, 200, json_pack("{so}", "tokens", tokens));
    else
        refuse_unknown_tenant(call);
}

static void on_revoked(void *call, const struct tenants_result *result) {
    if (result->error.code) {
        call_fail(call, &result->error);
        return;
    }
    audit(call, "token.revoked", result->tokens);
    call_reply(call, 204, NULL);
}

/* A misspelt tenant must not pass for a revocation. */
void v1_revoke_token(struct call *call) {
    struct tenants *tenants = engine_tenants(call->api->engine);
    if (*call->name && !tenants_find(tenants, call->name))
        refuse_unknown_tenant(call);
    else
        tenants_revoke(tenants, call->name, call->part_id, on_revoked, call);
}
