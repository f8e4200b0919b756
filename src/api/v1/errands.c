/* Suspend, hibernate, resume, checkpoints and rollback. */
#include <string.h>

#include "api/fields.h"
#include "api/v1/session_view.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_NAME_BYTES 128

struct errand_call {
    struct errand_request request;
    json_t *reached;
};

static void errand_call_free(void *state) {
    struct errand_call *errand = state;
    json_decref(errand->reached);
    free(errand);
}

static void on_reached(struct engine_op *op, const struct session_record *record) {
    const struct call *call = CONTAINER_OF(op, struct call, op);
    struct errand_call *errand = call->state;
    errand->reached = session_json(call, record);
}

static void on_done(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    const struct errand_call *errand = call->state;
    if (record && op->repeated)
        call_add_header(call, "Idempotent-Replayed", "true");
    if (!record)
        call_fail(call, &op->error);
    else if (errand->request.kind == ERRAND_FORGET)
        call_reply(call, 204, NULL);
    else if (errand->request.kind == ERRAND_CHECKPOINT)
        call_reply(call, 201, checkpoint_json(op->checkpoints));
    else
        call_reply(call, 200,
                   errand->reached ? json_incref(errand->reached) : session_json(call, record));
}

static int check_name(const char *name, struct wb_error *err) {
    if (!*name || strlen(name) > MAX_NAME_BYTES)
        return wb_fail(err, WB_INVALID, "name: it must have 1 to %d bytes", MAX_NAME_BYTES);
    if (text_starts(name, CHECKPOINT_ID_PREFIX))
        return wb_fail(err, WB_INVALID, "name: only ids start with " CHECKPOINT_ID_PREFIX);
    return 0;
}

static struct errand_request *errand_new(struct call *call, enum errand_kind kind) {
    struct errand_call *errand = NEW(struct errand_call);
    errand->request =
        (struct errand_request){ .kind = kind, .key = call->key, .reached = on_reached };
    call->state = errand;
    call->free_state = errand_call_free;
    call->op.done = on_done;
    call->on_left = call_abandon;
    return &errand->request;
}

/* `name` is that of the body's one field, or NULL. */
static void run(struct call *call, enum errand_kind kind, const char *name) {
    struct errand_request *request = errand_new(call, kind);
    struct wb_error err;
    if (fields_check(call->json, NAMES(name), &err) < 0 ||
        (name && field_text(call->json, name, &request->checkpoint, &err) < 0) ||
        (kind == ERRAND_CHECKPOINT && request->checkpoint &&
         check_name(request->checkpoint, &err) < 0))
        call_fail(call, &err);
    else
        engine_errand(call->api->engine, call->session_id, request, &call->op);
}

void v1_suspend(struct call *call) {
    run(call, ERRAND_SUSPEND, NULL);
}

void v1_hibernate(struct call *call) {
    run(call, ERRAND_HIBERNATE, NULL);
}

void v1_resume(struct call *call) {
    run(call, ERRAND_RESUME, NULL);
}

void v1_checkpoint(struct call *call) {
    run(call, ERRAND_CHECKPOINT, "name");
}

void v1_rollback(struct call *call) {
    run(call, ERRAND_ROLLBACK, "checkpoint");
}

void v1_delete_checkpoint(struct call *call) {
    struct errand_request *request = errand_new(call, ERRAND_FORGET);
    request->checkpoint = call->part_id;
    engine_errand(call->api->engine, call->session_id, request, &call->op);
}

static void on_listed(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (!record) {
        call_fail(call, &op->error);
        return;
    }
    json_t *list = json_array();
    size_t i;
    const json_t *entry;
    json_array_foreach(session_keeps_checkpoints(record) ? op->checkpoints : NULL, i, entry)
        json_array_append_new(list, checkpoint_json(entry));
    call_reply(call, 200, json_pack("{so}", "checkpoints", list));
}

void v1_list_checkpoints(struct call *call) {
    call->op.done = on_listed;
    engine_checkpoints(call->api->engine, call->session_id, &call->op);
}
