/* What a client can do with a session that exists. */
#include "base/clock.h"
#include "engine/private.h"
#include "loop/json.h"

static void on_got(void *data, const struct store_result *result) {
    struct engine_op *op = data;
    op->error = result->error;
    bool absent = !op->error.code && result->count == 0;
    if (absent && op->repeated)
        wb_fail(&op->error, WB_ENDED, "the session that this Idempotency-Key made has ended");
    else if (absent)
        wb_fail(&op->error, WB_NOT_FOUND, "no such session");
    op_finish(op, result->records);
}

void engine_get(struct engine *engine, const char *id, struct engine_op *op) {
    const struct session *session = session_find(engine, id);
    if (session)
        op_finish(op, &session->record);
    else
        store_get(engine->redis, id, on_got, op);
}

static void on_absence_explained(void *data, const struct store_result *result) {
    struct engine_op *op = data;
    if (result->error.code || result->count == 0) {
        on_got(op, result);
        return;
    }
    if (result->records->state == STATE_ENDED)
        session_explain_end(result->records, &op->error);
    else
        wb_fail(&op->error, WB_CONFLICT, "the session belongs to node %s", result->records->node);
    op_finish(op, NULL);
}

/* Returns NULL, and sees to it that `op` fails, unless this daemon has the session. */
static struct session *find_or_explain(struct engine *engine, const char *id,
                                       struct engine_op *op) {
    struct session *session = session_find(engine, id);
    if (!session)
        store_get(engine->redis, id, on_absence_explained, op);
    return session;
}

static int check_running(const struct session *session, struct wb_error *err) {
    if (session->record.state == STATE_ENDED)
        return session_explain_end(&session->record, err);
    return session->served ? 0 : wb_fail(err, WB_CONFLICT, "the session is still starting");
}

struct link *session_link(struct session *session, struct wb_error *err) {
    if (check_running(session, err) < 0)
        return NULL;
    if (session->sandbox && session->sandbox->attached) {
        watchdog_start(session->sandbox);
        return session->sandbox->link;
    }
    wb_fail(err, WB_UNAVAILABLE, "the session's sandbox is out of reach just now");
    return NULL;
}

void engine_use(struct engine *engine, const char *id, struct session **held,
                struct engine_op *op) {
    struct session *session = find_or_explain(engine, id, op);
    if (!session)
        return;
    if (session_link(session, &op->error))
        *held = session_hold(session);
    op_finish(op, &session->record);
}

/* A new deadline needs the agent, which is what keeps it while no daemon does. */
static int move_deadline(struct session *session, uint64_t expires_in_ms, struct wb_error *err) {
    struct session_record *record = &session->record;
    if (!session_link(session, err) ||
        session_deadline(record, expires_in_ms, clock_unix_ms(), &record->expires_at, err) < 0)
        return -1;
    struct lease lease = session_arm(session);
    sandbox_lease(session->sandbox, &lease, NULL);
    return 0;
}

void engine_update(struct engine *engine, const char *id, const struct session_change *change,
                   struct engine_op *op) {
    struct session *session = find_or_explain(engine, id, op);
    if (!session)
        return;
    struct session_record *record = &session->record;
    if (check_running(session, &op->error) < 0 || engine_check_ready(engine, &op->error) < 0 ||
        (change->expires_in_ms && move_deadline(session, change->expires_in_ms, &op->error) < 0)) {
        op_finish(op, NULL);
        return;
    }
    if (change->labels) {
        strings_done(&record->labels);
        record->labels = strings_take(change->labels);
    }
    json_auto_t *event = event_new("session.updated", record,
                                   json_pack("{so}", "expires_at", json_time(record->expires_at)));
    persist(session, event, op);
}

/* A session that this daemon lacks is as good as deleted, unless another node runs it. */
static void on_stranger_got(void *data, const struct store_result *result) {
    struct engine_op *op = data;
    if (result->count > 0 && result->records->state != STATE_ENDED)
        on_absence_explained(op, result);
    else
        op_finish(op, NULL);
}

void engine_delete(struct engine *engine, const char *id, struct engine_op *op) {
    struct session *session = session_find(engine, id);
    if (session)
        session_apply(session, EVENT_DELETE, NULL, op);
    else
        store_get(engine->redis, id, on_stranger_got, op);
}

void engine_list(struct engine *engine, const struct store_query *query, store_done *done,
                 void *data) {
    store_list(engine->redis, query, done, data);
}
