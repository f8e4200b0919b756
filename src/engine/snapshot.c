/* A snapshot is a fork that has ended before it ran. So it is forked, read, counted, deleted and
 * swept as any retained session is. */
#include "base/memory.h"
#include "engine/private.h"

struct snapshot {
    struct engine_op *op;
    struct session_record record;
    bool has_files;
};

static void on_written(void *data, const struct store_result *result) {
    AUTO_FREE struct snapshot *snapshot = data;
    struct engine_op *op = snapshot->op;
    op->error = result->error;
    if (!op->error.code && (!result->head || (snapshot->has_files && !*result->head->id))) {
        wb_fail(&op->error, WB_CHECKPOINT_LOST, "Redis no longer has that checkpoint");
        store_discard(op->engine->redis, snapshot->record.id, "", NULL, NULL);
    }
    events_recorded(op->engine, snapshot->record.tenant);
    op_finish(op, &snapshot->record);
    session_record_done(&snapshot->record);
}

void snapshot_create(struct engine_op *op, struct session_record *record,
                     const struct proposal *first) {
    struct engine *engine = op->engine;
    const struct template_config *template = config_template(engine->config, record->template);
    claim_name(engine, record);
    record->version = 1;
    record->policy = (struct wb_policy){ .when = WB_SAVE_ON_CALL, .keep = 1 };
    record->limits = template ? template->limits : record->limits;
    session_make_snapshot(record, engine->config->keep_snapshots_ms);
    struct snapshot *snapshot = NEW(struct snapshot);
    *snapshot = (struct snapshot){ .op = op, .record = *record, .has_files = first };
    json_auto_t *event =
        event_new("snapshot.created", record, json_pack("{ss}", "source", record->forked_from));
    struct posting posting = { .now = record->created_at };
    for (enum pot pot = 0; pot < POT_COUNT; pot++)
        posting.budgets[pot] = NO_BUDGET;
    store_save(engine->redis,
               &(struct store_write){ .record = record,
                                      .proposal = first,
                                      .witness = "",
                                      .posting = &posting,
                                      .on_create = event },
               on_written, snapshot);
}

void engine_snapshot(struct engine *engine, struct claim_request *request, struct engine_op *op) {
    op->engine = engine;
    op->request = request;
    op->snapshots = request->has_labels = true;
    fork_begin(op);
}
