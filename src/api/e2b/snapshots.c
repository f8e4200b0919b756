/* Snapshots. One with a name is known by it, and takes the place of any that had it before. */
#include <string.h>

#include "api/e2b/control.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_NAME_BYTES 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
#define MAX_NAMESAKES 16 /* that are looked through; only a race leaves more than one */

char *e2b_snapshot_name_label(const char *name) {
    return xasprintf(LABEL_SNAPSHOT_NAME "=%s%s", name, strchr(name, ':') ? "" : ":default");
}

bool e2b_snapshot_is_kept(const struct session_record *record) {
    return record->end_reason == END_SNAPSHOT && clock_unix_ms() < record->retained_until;
}

json_t *e2b_snapshot_json(const struct call *call, const struct session_record *record) {
    const char *name = strings_value(&record->labels, LABEL_SNAPSHOT_NAME);
    bool is_known_by_name = name && text_equal(record->tenant, tenant_of(call));
    return json_pack("{ss s[s*]}", "snapshotID", is_known_by_name ? name : short_id(record->id),
                     "names", name);
}

static bool is_id(const char *text) {
    return strlen(text) == SHORT_ID_LENGTH && strspn(text, "0123456789abcdef") == SHORT_ID_LENGTH;
}

struct search {
    struct engine_op op;
    struct call *call;
    call_step *next;
};

static void conclude(struct search *search, const struct wb_error *error,
                     const struct session_record *records, size_t count) {
    struct call *call = search->call;
    call_step *next = search->next;
    struct wb_error why = *error;
    free(search);
    call->record = NULL;
    for (size_t i = 0; i < count && !call->record; i++)
        if (e2b_snapshot_is_kept(&records[i]) && call_sees_tenant(call, records[i].tenant))
            call->record = &records[i];
    if (why.code && why.code != WB_NOT_FOUND)
        call_fail(call, &why);
    else
        next(call);
}

static void on_got(struct engine_op *op, const struct session_record *record) {
    conclude(CONTAINER_OF(op, struct search, op), &op->error, record, record ? 1 : 0);
}

static void on_listed(void *search, const struct store_result *page) {
    conclude(search, &page->error, page->records, page->count);
}

void e2b_snapshot_find(struct call *call, const char *tenant, const char *wanted, call_step *next) {
    struct search *search = NEW(struct search);
    *search = (struct search){ .op.done = on_got, .call = call, .next = next };
    call->on_left = NULL;
    if (is_id(wanted)) {
        AUTO_FREE char *id = xasprintf(SESSION_ID_PREFIX "%s", wanted);
        engine_get(call->api->engine, id, &search->op);
        return;
    }
    struct store_query query = {
        .state = STORE_SNAPSHOTS, .tenant = tenant, .limit = MAX_NAMESAKES, .newest_first = true
    };
    strings_push(&query.labels, e2b_snapshot_name_label(wanted));
    engine_list(call->api->engine, &query, on_listed, search);
    strings_done(&query.labels);
}

struct making {
    struct claim_request request;
    char replaced[SESSION_ID_SIZE];
    json_t *made;
};

static void free_making(void *state) {
    struct making *making = state;
    claim_request_done(&making->request);
    json_decref(making->made);
    free(making);
}

/* One that could not be deleted is hidden by the new one, and expires. */
static void reply_made(struct engine_op *op, const struct session_record *record) {
    (void)record;
    struct call *call = CONTAINER_OF(op, struct call, op);
    call_reply(call, 201, json_incref(((struct making *)call->state)->made));
}

static void drop_replaced(struct call *call) {
    struct making *making = call->state;
    making->made = e2b_snapshot_json(call, call->record);
    call->op = (struct engine_op){ .done = reply_made };
    if (*making->replaced)
        engine_delete(call->api->engine, making->replaced, &call->op);
    else
        reply_made(&call->op, NULL);
}

static void make(struct call *call) {
    struct making *making = call->state;
    if (call->record && e2b_snapshot_is_kept(call->record))
        TEXT_COPY(making->replaced, call->record->id);
    engine_snapshot(call->api->engine, &making->request, call_await(call, drop_replaced));
}

static int read_name(json_t *body, const char **name, struct wb_error *err) {
    if (fields_check(body, NAMES("name", "memory"), err) < 0 ||
        field_text(body, "name", name, err) < 0)
        return -1;
    if (json_is_true(field(body, "memory")))
        return wb_fail(err, WB_UNSUPPORTED,
                       "warmbox does not offer snapshots of memory: they hold files");
    if (strlen(*name) > MAX_NAME_BYTES || (*name)[strspn(*name, NAME_CHARACTERS)] || is_id(*name))
        return wb_fail(err, WB_INVALID,
                       "name: it has up to %d letters, digits and -_./: and is no id",
                       MAX_NAME_BYTES);
    return 0;
}

void e2b_snapshot(struct call *call) {
    const char *name = "";
    struct wb_error err;
    if (read_name(call->json, &name, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    struct making *making = call->state = NEW(struct making);
    call->free_state = free_making;
    making->request.source = call->session_id;
    strings_push(&making->request.labels, xasprintf(LABEL_SNAPSHOT_OF "=%s", call->session_id));
    if (!*name) {
        make(call);
        return;
    }
    strings_push(&making->request.labels, e2b_snapshot_name_label(name));
    e2b_snapshot_find(call, call->record->tenant, name, make);
}

static void delete_found(struct call *call) {
    if (!call->record) {
        call_deny(call, WB_NOT_FOUND, "no such snapshot");
        return;
    }
    TEXT_COPY(call->session_id, call->record->id);
    call_delete_session(call);
}

void e2b_delete_snapshot(struct call *call) {
    AUTO_FREE char *wanted = e2b_percent_decode(strrchr(http_path(call->request), '/') + 1);
    if (config_template(engine_config(call->api->engine), e2b_template_named(call, wanted)))
        call_deny(call, WB_UNSUPPORTED,
                  "warmbox does not offer to delete a template: it is in the daemon's config");
    else
        e2b_snapshot_find(call, tenant_of(call), wanted, delete_found);
}
