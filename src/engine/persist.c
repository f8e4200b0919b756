/* Writes sessions to the store. Each write is the whole record with a higher version, so writes
 * need not wait for each other, and one that failed is mended by any later one. */
#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

struct write {
    struct session *session;
    enum session_state state;
    struct engine_op *op;
};

static void confirmed(struct session *session, enum session_state state) {
    const struct session_record *record = &session->record;
    session->maybe_stored = true;
    session->unrecorded = false;
    session->recorded_state = (int)state;
    session->key = (struct request_key){ 0 };
    TEXT_COPY(session->witness, session->engine->incarnation);
    events_recorded(session->engine);
    if (state == STATE_ENDED) {
        tombstone_remove(session);
        session_forget(session);
    } else if (state == STATE_RUNNING && !session->served && record->state == STATE_RUNNING) {
        session->served = true;
        claim_answer(session);
        log_info("session running", "session", record->id, "template", record->template, "provider",
                 record->provider, "sandbox", record->sandbox.id, "start",
                 record->warm ? "warm" : "cold");
    }
}

/* A session that a client has goes on, and is written later. Any other is given up. */
static void failed(struct session *session, const struct wb_error *why) {
    session->maybe_stored |= why->code == WB_OUTCOME_UNKNOWN;
    session->unrecorded = true;
    if (session->served && session->record.end_reason == END_DELETED)
        tombstone_place(session);
    if (session->served)
        return;
    if (!session->failure.code)
        session->failure = *why;
    if (!session->maybe_stored && session->writes == 0) {
        session_forget(session);
        return;
    }
    claim_fail(session, why);
    claim_answer(session);
}

static void take_verdict(const struct write *write, const struct store_result *result) {
    struct session *session = write->session;
    if (result->repeat_of) {
        claim_redirect(session, result->repeat_of);
        session_forget(session);
    } else if (result->error.code == WB_CONFLICT) {
        session->failure = result->error;
        session_forget(session);
    } else if (result->error.code) {
        failed(session, &result->error);
    } else if (result->superseded) {
        log_warn("a session's record was changed by another daemon", "session", session->record.id);
        session_forget(session);
    } else if (result->missing) {
        session_apply(session, EVENT_RECORD_LOST, "its record was removed from Redis", NULL);
    } else {
        confirmed(session, write->state);
    }
}

static void on_written(void *data, const struct store_result *result) {
    AUTO_FREE struct write *write = data;
    struct session *session = write->session;
    session->writes--;
    if (!session->forgotten)
        take_verdict(write, result);
    struct engine_op *op = write->op;
    if (op && write->state != STATE_ENDED) {
        if (session->record.state == STATE_ENDED)
            session_explain_end(&session->record, &op->error);
        else if (result->error.code)
            wb_fail(&op->error, WB_UNAVAILABLE, "the change holds, but is not recorded yet: %s",
                    result->error.message);
    }
    if (op)
        op_finish(op, &session->record);
    session_release(session);
}

static json_t *state_event(const struct session_record *record) {
    if (record->state == STATE_RUNNING)
        return event_new("session.running", record,
                         json_pack("{ss sb}", "provider", record->provider, "warm", record->warm));
    if (record->state == STATE_ENDED)
        return event_new("session.ended", record,
                         json_pack("{ss so}", "reason", end_reason_names[record->end_reason],
                                   "detail", json_text(record->end_detail)));
    return NULL;
}

void persist(struct session *session, json_t *on_update, struct engine_op *op) {
    struct session_record *record = &session->record;
    json_auto_t *on_create =
        session->recorded_state >= 0
            ? NULL
            : event_new("session.created", record,
                        json_pack("{ss ss}", "template", record->template, "state",
                                  session_state_names[record->state]));
    json_auto_t *on_change =
        session->recorded_state == (int)record->state ? NULL : state_event(record);
    struct write *write = NEW(struct write);
    *write = (struct write){ .session = session_hold(session), .state = record->state, .op = op };
    record->version++;
    session->writes++;
    store_save(session->engine->redis,
               &(struct store_write){ .record = record,
                                      .witness = session->witness,
                                      .key = &session->key,
                                      .on_create = on_create,
                                      .on_change = on_change,
                                      .on_update = on_update },
               on_written, write);
}

void persist_all(struct engine *engine) {
    struct session *session, *next;
    HASH_ITER(hh, engine->sessions, session, next) {
        *session->witness = '\0';
        if (session->record.version > 0)
            persist(session, NULL, NULL);
    }
}
