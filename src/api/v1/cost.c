/* What was spent. */
#include <string.h>

#include "api/fields.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"

#define LABEL_PREFIX "label:"

struct row {
    const char *key; /* or NULL */
    uint64_t of[COST_KINDS];
};

static uint64_t total_of(const struct row *row) {
    return row->of[COST_RUNNING] + row->of[COST_SUSPENDED] + row->of[COST_WARM];
}

static int dearest_first(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    if (total_of(a) != total_of(b))
        return total_of(a) < total_of(b) ? 1 : -1;
    return !a->key ? 1 : !b->key ? -1 : strcmp(a->key, b->key);
}

/* Takes `object`. */
static json_t *with_kinds(json_t *object, const struct row *row) {
    for (enum cost_kind kind = 0; kind < COST_KINDS; kind++) {
        AUTO_FREE char *name = xasprintf("%s_usd", cost_kind_names[kind]);
        json_object_set_new(object, name, json_usd(row->of[kind]));
    }
    return object;
}

/* Returns how many have anything in them. */
static size_t read_rows(json_t *found, struct row *rows, struct row *sum) {
    size_t count = 0;
    const char *name;
    const json_t *amounts;
    json_object_foreach(found, name, amounts) {
        struct row *row = &rows[count];
        row->key = *name ? name + 1 : NULL;
        for (enum cost_kind kind = 0; kind < COST_KINDS; kind++) {
            row->of[kind] = (uint64_t)json_integer_value(json_array_get(amounts, kind));
            sum->of[kind] += row->of[kind];
        }
        count += total_of(row) + row->of[COST_SAVED] > 0;
    }
    qsort(rows, count, sizeof *rows, dearest_first);
    return count;
}

static json_t *reference_priced(const struct config *config) {
    json_t *names = json_array();
    for (size_t i = 0; i < config->provider_count; i++)
        if (!config->providers[i].is_priced)
            json_array_append_new(names, json_string(config->providers[i].name));
    return names;
}

static void on_summed(void *data, const struct cost_report *report) {
    struct call *call = data;
    if (report->error.code) {
        call_fail(call, &report->error);
        return;
    }
    AUTO_FREE struct row *rows = xcalloc(json_object_size(report->rows) + 1, sizeof *rows);
    struct row sum = { 0 };
    size_t count = read_rows(report->rows, rows, &sum);
    json_t *list = json_array();
    for (const struct row *row = rows; row < rows + count; row++)
        json_array_append_new(
            list, with_kinds(json_pack("{ss? so}", "key", row->key, "usd", json_usd(total_of(row))),
                             row));
    json_t *reply = with_kinds(json_pack("{so}", "total_usd", json_usd(total_of(&sum))), &sum);
    json_object_update_new(reply,
                           json_pack("{so so so sb so}", "since", json_time(report->since), "until",
                                     json_time(report->until), "reference_prices",
                                     reference_priced(engine_config(call->api->engine)),
                                     "labels_incomplete", report->labels_overflowed, "rows", list));
    call_reply(call, 200, reply);
}

static int read_query(const struct call *call, struct cost_query *query, struct wb_error *err) {
    *query =
        (struct cost_query){ .by = http_query(call->request, "by") ?: "tenant", .until = NEVER };
    bool by_label = text_starts(query->by, LABEL_PREFIX) && query->by[strlen(LABEL_PREFIX)];
    if (!by_label && text_index(query->by, NAMES("tenant", "template", "provider")) < 0)
        return wb_fail(err, WB_INVALID, "by: it must be tenant, template, provider or label:KEY");
    if (strchr(query->by, '='))
        return wb_fail(err, WB_INVALID, "by: give only the label's key, and each value gets a row");
    if (call_read_tenant(call, &query->tenant, err) < 0 ||
        query_time(call, "since", &query->since, err) < 0 ||
        query_time(call, "until", &query->until, err) < 0)
        return -1;
    query->is_former =
        query->tenant && !tenants_find(engine_tenants(call->api->engine), query->tenant);
    return query->since > query->until ? wb_fail(err, WB_INVALID, "since: it is after until") : 0;
}

void v1_cost(struct call *call) {
    struct cost_query query;
    struct wb_error err;
    if (read_query(call, &query, &err) < 0)
        call_fail(call, &err);
    else
        engine_cost(call->api->engine, &query, on_summed, call);
}
