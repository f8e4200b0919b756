/* Reading, changing, deleting and listing sessions. */
#include <string.h>

#include "api/gate_fields.h"
#include "api/v1/session_view.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"

static void on_session(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (record)
        call_reply(call, 200, session_json(call, record));
    else
        call_fail(call, &op->error);
}

void v1_get_session(struct call *call) {
    call->op.done = on_session;
    engine_get(call->api->engine, call->session_id, &call->op);
}

static int read_cost_cap(const json_t *body, uint64_t *cap, struct wb_error *err) {
    json_t *limits = field(body, "limits");
    *cap = field_is_none(limits, "cost") ? NEVER : 0;
    if (limits && (fields_check(limits, NAMES("cost"), err) < 0 ||
                   field_cap(limits, WB_CAP_COST, cap, err) < 0))
        return wb_explain(err, "limits");
    return 0;
}

void v1_update_session(struct call *call) {
    json_t *body = call->json;
    AUTO_STRINGS struct strings labels = { 0 };
    __attribute__((cleanup(secrets_forget))) struct strings secrets = { 0 };
    __attribute__((cleanup(allowlist_done))) struct allowlist egress = { 0 };
    struct session_change change = { .token_id = call->caller.token_id,
                                     .labels = field(body, "labels") ? &labels : NULL,
                                     .egress = field(body, "egress") ? &egress : NULL,
                                     .secrets = field(body, "secrets") ? &secrets : NULL };
    struct wb_error err;
    if (fields_check(body, NAMES("expires_in", "labels", "egress", "secrets", "limits"), &err) <
            0 ||
        read_cost_cap(body, &change.cost_cap, &err) < 0 ||
        field_expiry(body, &change.expires_in_ms, &err) < 0 ||
        field_labels(body, "labels", &labels, &err) < 0 || field_egress(body, &egress, &err) < 0 ||
        field_secrets(body, &secrets, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    call->op.done = on_session;
    engine_update(call->api->engine, call->session_id, &change, &call->op);
}

static int read_query(const struct call *call, struct store_query *query, struct wb_error *err) {
    const char *state = http_query(call->request, "state");
    if (state && field_check_name("state", state, session_state_names, err) < 0)
        return -1;
    if (call_read_tenant(call, &query->tenant, err) < 0)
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
        json_array_append_new(sessions, session_json(call, &page->records[i]));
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
