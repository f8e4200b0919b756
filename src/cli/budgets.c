/* The commands for budgets. */
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

#define BAR_CELLS 20

static json_t *bar_of(const json_t *budget) {
    double usd = remote_number(budget, "usd");
    double share = usd > 0 ? remote_number(budget, "spent_usd") / usd : 1;
    char bar[BAR_CELLS + 1] = "";
    for (int cell = 0; cell < BAR_CELLS; cell++)
        bar[cell] = cell + 0.5 < share * BAR_CELLS ? '#' : '.';
    return json_sprintf("%s %3.0f%%%s", bar, 100 * share,
                        json_is_true(json_object_get(budget, "exhausted")) ? " exhausted" : "");
}

void cli_print_budgets(const json_t *budgets) {
    json_auto_t *rows = json_deep_copy(budgets);
    size_t i;
    json_t *row;
    json_array_foreach(rows, i, row)
        json_object_update_new(
            row,
            json_pack("{so so so so}", "budget", print_dollars(remote_number(row, "usd")), "spent",
                      print_dollars(remote_number(row, "spent_usd")), "left",
                      print_dollars(remote_number(row, "remaining_usd")), "used", bar_of(row)));
    print_table(rows, PRINT_FIELDS("scope", "tenant", "budget", "per", "spent", "left", "resets_at",
                                   "used"));
}

static int show(const struct invocation *call, json_t *budgets) {
    if (!cli_print_plain(call, "budgets", budgets))
        cli_print_budgets(budgets);
    return 0;
}

static json_t *list(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, "/v1/budgets");
    remote_add_query(&path, "tenant", invocation_text(call, OPTION_TENANT));
    return client ? remote_list(client, path.data, "budgets", err) : NULL;
}

int cli_budgets(const struct invocation *call, struct wb_error *err) {
    json_auto_t *budgets = list(call, err);
    return budgets ? show(call, budgets) : -1;
}

/* `unlimited` is kept as null, which the API takes for an absent field. */
static void copy_amount(const struct invocation *call, enum option_id id, json_t *request,
                        const char *name) {
    invocation_copy(call, id, request, name);
    if (json_is_null(call->options[id]))
        json_object_set_new(request, name, json_string("none"));
}

json_t *cli_budget_request(const struct invocation *call, const json_t *present) {
    json_t *request = json_pack("{sO? sO?}", "usd", json_object_get(present, "usd"), "per",
                                json_object_get(present, "per"));
    copy_amount(call, OPTION_BUDGET, request, "usd");
    invocation_copy(call, OPTION_PER, request, "per");
    return request;
}

/* The caller frees it. */
static char *budget_path(const struct invocation *call) {
    const char *tenant = invocation_text(call, OPTION_TENANT);
    return tenant ? remote_path("/v1/tenants", tenant, "/budget") : xstrdup("/v1/budget");
}

int cli_budgets_set(const struct invocation *call, struct wb_error *err) {
    json_auto_t *request = cli_budget_request(call, NULL);
    copy_amount(call, OPTION_POOLS_BUDGET, request, "pools_usd");
    AUTO_FREE char *path = budget_path(call);
    json_auto_t *reply = remote_once("PUT", path, request, err);
    return reply ? show(call, json_object_get(reply, "budgets")) : -1;
}

int cli_budgets_reset(const struct invocation *call, struct wb_error *err) {
    AUTO_FREE char *path = budget_path(call);
    json_auto_t *reply = remote_once("DELETE", path, NULL, err);
    return reply ? 0 : -1;
}
