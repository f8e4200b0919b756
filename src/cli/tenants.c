/* The commands for tenants and their tokens. */
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

/* Of the tenant that the first operand names. The caller frees it. */
static char *tenant_path(const struct invocation *call, const char *rest) {
    return remote_path("/v1/tenants", call->operands[0], rest);
}

/* To four digits, so that use and quota can be compared at a glance. */
static void spell_size(json_t *row, const char *from, const char *to) {
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    const json_t *bytes = json_object_get(row, from);
    double amount = json_number_value(bytes);
    size_t unit = 0;
    for (; amount >= KIB && unit + 1 < COUNT_OF(units); unit++)
        amount /= KIB;
    if (json_is_integer(bytes))
        json_object_set_new(row, to, json_sprintf("%.4g%s", amount, units[unit]));
}

static void print_tenants(json_t *tenants) {
    size_t i;
    json_t *row;
    json_array_foreach(tenants, i, row) {
        const json_t *templates = json_object_get(row, "templates");
        if (json_array_size(templates) == 0)
            json_object_set_new(row, "templates",
                                json_string(json_is_array(templates) ? "(none)" : "(all)"));
        spell_size(row, "storage_bytes", "storage");
        spell_size(row, "max_storage_bytes", "max_storage");
    }
    print_table(tenants, PRINT_FIELDS("id", "source", "sessions", "max_sessions", "storage",
                                      "max_storage", "max_rate", "budget", "templates"));
}

static int print_tenant(const struct invocation *call, json_t *tenant) {
    json_auto_t *rows = json_pack("[O]", tenant);
    if (call->options[OPTION_JSON])
        print_json(tenant);
    else
        print_tenants(rows);
    return 0;
}

int cli_tenants(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    json_auto_t *tenants = client ? remote_list(client, "/v1/tenants", "tenants", err) : NULL;
    if (!tenants)
        return -1;
    if (!cli_print_plain(call, "tenants", tenants))
        print_tenants(tenants);
    return 0;
}

int cli_tenants_show(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = tenant_path(call, "");
    json_auto_t *tenant = remote_once("GET", path, NULL, err);
    return tenant ? print_tenant(call, tenant) : -1;
}

/* A PUT replaces every field, so those that no option gives are sent as they are. */
static json_t *tenant_request(const struct invocation *call, const json_t *present) {
    json_t *request =
        json_pack("{sO? sO? sO? sO?}", "templates", json_object_get(present, "templates"),
                  "max_sessions", json_object_get(present, "max_sessions"), "max_storage",
                  json_object_get(present, "max_storage_bytes"), "max_rate",
                  json_object_get(present, "max_rate"));
    invocation_copy(call, OPTION_TEMPLATES, request, "templates");
    invocation_copy(call, OPTION_MAX_SESSIONS, request, "max_sessions");
    invocation_copy(call, OPTION_MAX_STORAGE, request, "max_storage");
    invocation_copy(call, OPTION_MAX_RATE, request, "max_rate");
    json_object_set_new(request, "budget",
                        cli_budget_request(call, json_object_get(present, "budget")));
    if (call->options[OPTION_ALL_TEMPLATES])
        json_object_del(request, "templates");
    return request;
}

int cli_tenants_set(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = tenant_path(call, "");
    json_auto_t *present = remote_once("GET", path, NULL, err);
    if (!present && err->code != WB_NOT_FOUND)
        return -1;
    json_auto_t *request = tenant_request(call, present);
    json_auto_t *tenant = remote_once("PUT", path, request, err);
    return tenant ? print_tenant(call, tenant) : -1;
}

/* The API deletes an unknown tenant without complaint, and a typo would leave the real one its
 * tokens. The delete is sent even so, since it also finishes one that was cut short. */
int cli_tenants_rm(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = tenant_path(call, "");
    json_auto_t *present = remote_once("GET", path, NULL, err);
    if (!present && err->code != WB_NOT_FOUND)
        return -1;
    json_auto_t *reply = remote_once("DELETE", path, NULL, err);
    if (reply && !present)
        return wb_fail(err, WB_NOT_FOUND, "no tenant has that id; `warmbox tenants` lists them");
    return reply ? 0 : -1;
}

/* The tokens of the tenant, or with --global of the viewers of everything. NULL, after a complaint,
 * unless `further` operands follow. */
static char *tokens_path(const struct invocation *call, int further) {
    bool global = call->options[OPTION_GLOBAL];
    if (call->operand_count == further + !global)
        return global ? xstrdup("/v1/tokens") : tenant_path(call, "/tokens");
    print_complaint("expected either a tenant or --global%s; see `warmbox tenants --help`",
                    further ? ", and then a token's id or --all" : "");
    return NULL;
}

int cli_tenants_tokens(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = tokens_path(call, 0);
    if (!path)
        return EXIT_USAGE;
    json_auto_t *reply = remote_once("GET", path, NULL, err);
    if (!reply)
        return -1;
    json_t *tokens = json_object_get(reply, "tokens");
    if (!cli_print_plain(call, "tokens", tokens))
        print_table(tokens, PRINT_FIELDS("id", "role", "created_at", "name"));
    return 0;
}

int cli_tenants_issue(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = tokens_path(call, 0);
    if (!path)
        return EXIT_USAGE;
    json_auto_t *request = json_object();
    invocation_copy(call, OPTION_ROLE, request, "role");
    invocation_copy(call, OPTION_NAME, request, "name");
    json_auto_t *token = remote_once("POST", path, request, err);
    if (!token)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(token);
    else
        print_line(json_object_get(token, "token"));
    return 0;
}

/* The API takes an unknown id without complaint, and a typo would leave the token good. */
static int expect_token(const char *path, const char *id, struct wb_error *err) {
    json_auto_t *reply = remote_once("GET", path, NULL, err);
    if (!reply)
        return -1;
    size_t i;
    const json_t *token;
    json_array_foreach(json_object_get(reply, "tokens"), i, token) {
        if (text_equal(remote_text(token, "id"), id))
            return 0;
    }
    return wb_fail(err, WB_NOT_FOUND, "no token has that id; `warmbox tenants tokens` lists them");
}

int cli_tenants_revoke(const struct invocation *call, struct wb_error *err) {
    bool all = call->options[OPTION_ALL];
    AUTO_FREE char *tokens = tokens_path(call, !all);
    if (!tokens)
        return EXIT_USAGE;
    const char *id = all ? NULL : call->operands[call->operand_count - 1];
    if (id && expect_token(tokens, id, err) < 0)
        return -1;
    AUTO_FREE char *one = id ? remote_path(tokens, id, "") : NULL;
    json_auto_t *reply = remote_once("DELETE", one ? one : tokens, NULL, err);
    return reply ? 0 : -1;
}
