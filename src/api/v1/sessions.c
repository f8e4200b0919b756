#include <string.h>

#include "api/v1/fields.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"

#define MAX_WAIT_MS HOUR_MS

static json_t *limits_json(const struct session_record *record) {
    static const char *const suffixes[] = { [WB_UNIT_COUNT] = "",
                                            [WB_UNIT_CORES] = "",
                                            [WB_UNIT_BYTES] = "_bytes",
                                            [WB_UNIT_MS] = "_seconds" };
    struct wb_limits limits = record->limits;
    if (record->disk_in_memory && limits.of[WB_CAP_MEMORY])
        limits.of[WB_CAP_MEMORY] += limits.of[WB_CAP_DISK];
    json_t *object = json_object();
    for (int cap = 0; cap < WB_CAP_COUNT; cap++) {
        enum wb_unit unit = wb_caps[cap].unit;
        uint64_t value = limits.of[cap];
        uint64_t scale = unit == WB_UNIT_CORES || unit == WB_UNIT_MS ? 1000 : 1;
        AUTO_FREE char *name = xasprintf("%s%s", wb_caps[cap].name, suffixes[unit]);
        json_object_set_new(object, name,
                            !value          ? json_null()
                            : value % scale ? json_real((double)value / (double)scale)
                                            : json_integer((json_int_t)(value / scale)));
    }
    return object;
}

static json_t *sandbox_json(const struct wb_sandbox *sandbox) {
    if (!*sandbox->id)
        return json_null();
    return json_pack("{ss so}", "id", sandbox->id, "pid",
                     sandbox->pid ? json_integer(sandbox->pid) : json_null());
}

static json_t *session_json(const struct session_record *record) {
    /* clang-format off */
    return json_pack("{ss ss ss ss ss ss ss so so sb sI so sn sn sn so so so so so}",
        "id", record->id,
        "state", session_state_names[record->state],
        "template", record->template,
        "template_digest", record->digest,
        "provider", record->provider,
        "tenant", record->tenant,
        "node", record->node,
        "labels", json_of_pairs(&record->labels),
        "limits", limits_json(record),
        "warm", record->warm,
        "generation", (json_int_t)record->generation,
        "sandbox", sandbox_json(&record->sandbox),
        "checkpoint", "save_error", "cost_usd",
        "created_at", json_time(record->created_at),
        "expires_at", json_time(record->expires_at),
        "ended_at", json_time(record->ended_at),
        "end_reason", json_text(end_reason_names[record->end_reason]),
        "end_detail", json_text(record->end_detail));
    /* clang-format on */
}

static void on_session(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (record)
        call_reply(call, 200, session_json(record));
    else
        call_fail(call, &op->error);
}

static int read_limits(json_t *given, struct wb_limits *limits, struct wb_error *err) {
    const char *names[WB_CAP_COUNT + 2] = { [WB_CAP_COUNT] = "cost" };
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        names[cap] = wb_caps[cap].name;
    if (fields_check(given, names, err) < 0 || fields_refuse_unbuilt(given, NAMES("cost"), err) < 0)
        return -1;
    for (int cap = 0; cap < WB_CAP_COUNT; cap++) {
        const struct wb_cap_info *info = &wb_caps[cap];
        if (field_quantity(given, info->name, info->unit, info->min, info->max, &limits->of[cap],
                           err) < 0)
            return -1;
    }
    return 0;
}

static int read_expiry(const json_t *body, uint64_t *expires_in_ms, struct wb_error *err) {
    const struct wb_cap_info *lifetime = &wb_caps[WB_CAP_LIFETIME];
    return field_quantity(body, "expires_in", WB_UNIT_MS, lifetime->min, lifetime->max,
                          expires_in_ms, err);
}

static int read_claim(json_t *body, struct claim_request *request, struct wb_error *err) {
#define UNBUILT "idle", "checkpoint", "egress", "credentials", "secrets"
    const char *tenant = DEFAULT_TENANT;
    if (fields_check(body,
                     NAMES("template", "provider", "env", "labels", "limits", "expires_in", "wait",
                           "tenant", UNBUILT),
                     err) < 0 ||
        fields_refuse_unbuilt(body, NAMES(UNBUILT), err) < 0 ||
        field_text(body, "template", &request->template, err) < 0 ||
        field_text(body, "provider", &request->provider, err) < 0 ||
        field_text(body, "tenant", &tenant, err) < 0 ||
        field_check_name("tenant", tenant, NAMES(DEFAULT_TENANT), err) < 0 ||
        field_env(body, &request->env, err) < 0 || field_labels(body, &request->labels, err) < 0 ||
        read_expiry(body, &request->expires_in_ms, err) < 0 ||
        field_quantity(body, "wait", WB_UNIT_MS, 0, MAX_WAIT_MS, &request->wait_ms, err) < 0)
        return -1;
#undef UNBUILT
    json_t *limits = field(body, "limits");
    return limits && read_limits(limits, &request->limits, err) < 0 ? wb_explain(err, "limits") : 0;
}

static void free_claim(void *state) {
    struct claim_request *request = state;
    strings_done(&request->labels);
    strings_done(&request->env);
    free(request);
}

static void on_created(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (!record) {
        call_fail(call, &op->error);
        return;
    }
    if (op->repeated)
        call_add_header(call, "Idempotent-Replayed", "true");
    call_reply(call, 201, session_json(record));
}

static void abandon_create(struct call *call) {
    engine_abandon_create(&call->op);
}

void v1_create_session(struct call *call) {
    struct claim_request *request = NEW(struct claim_request);
    *request = (struct claim_request){ .wait_ms = NEVER, .key = call->key };
    call->state = request;
    call->free_state = free_claim;
    struct wb_error err;
    if (read_claim(call->json, request, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    call->op.done = on_created;
    call->on_left = abandon_create;
    engine_create(call->api->engine, request, &call->op);
}

void v1_get_session(struct call *call) {
    call->op.done = on_session;
    engine_get(call->api->engine, call->session_id, &call->op);
}

void v1_update_session(struct call *call) {
    AUTO_STRINGS struct strings labels = { 0 };
    json_t *limits = field(call->json, "limits");
    struct session_change change = { .labels = field(call->json, "labels") ? &labels : NULL };
    struct wb_error err;
    if (fields_check(call->json, NAMES("expires_in", "labels", "egress", "secrets", "limits"),
                     &err) < 0 ||
        (limits && fields_check(limits, NAMES("cost"), &err) < 0) ||
        fields_refuse_unbuilt(call->json, NAMES("egress", "secrets", "limits"), &err) < 0 ||
        read_expiry(call->json, &change.expires_in_ms, &err) < 0 ||
        field_labels(call->json, &labels, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    call->op.done = on_session;
    engine_update(call->api->engine, call->session_id, &change, &call->op);
}

static void on_deleted(struct engine_op *op, const struct session_record *record) {
    (void)record;
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (op->error.code)
        call_fail(call, &op->error);
    else
        call_reply(call, 204, NULL);
}

void v1_delete_session(struct call *call) {
    call->op.done = on_deleted;
    engine_delete(call->api->engine, call->session_id, &call->op);
}

static int read_query(const struct call *call, struct store_query *query, struct wb_error *err) {
    const char *state = http_query(call->request, "state");
    if (state &&
        field_check_name(
            "state", state,
            NAMES("starting", "running", "suspended", "hibernated", "restoring", "ended"), err) < 0)
        return -1;
    query->state = state;
    query->cursor = http_query(call->request, "cursor");
    if (query->cursor && *query->cursor && !text_starts(query->cursor, SESSION_ID_PREFIX))
        return wb_fail(err, WB_INVALID, "cursor: pass the next_cursor of an earlier page");
    for (const struct http_parameter *each = http_parameters(call->request); each->name; each++) {
        if (!text_equal(each->name, "label"))
            continue;
        if (!strchr(each->value, '='))
            return wb_fail(err, WB_INVALID, "label: write label=KEY=VALUE");
        if (query->labels.count == MAX_LABELS)
            return wb_fail(err, WB_TOO_LARGE, "label: more than %d", MAX_LABELS);
        strings_push(&query->labels, xstrdup(each->value));
    }
    return query_page_size(call, &query->limit, err);
}

static void on_page(void *call, const struct store_result *page) {
    if (page->error.code) {
        call_fail(call, &page->error);
        return;
    }
    json_t *sessions = json_array();
    for (size_t i = 0; i < page->count; i++)
        json_array_append_new(sessions, session_json(&page->records[i]));
    call_reply(call, 200,
               json_pack("{so so}", "sessions", sessions, "next_cursor", json_text(page->cursor)));
}

void v1_list_sessions(struct call *call) {
    struct store_query query = { 0 };
    struct wb_error err;
    if (read_query(call, &query, &err) < 0)
        call_fail(call, &err);
    else
        engine_list(call->api->engine, &query, on_page, call);
    strings_done(&query.labels);
}
