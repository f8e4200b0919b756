/* The table of sessions, and their transitions. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"
#include "loop/log.h"

/* The agent's deadline is the backstop, so it comes a little after the daemon's. */
#define BACKSTOP_MS (LAST_WORDS_MS + 50)

static void on_expiry(void *data) {
    struct session *session = session_hold(data);
    session_apply(session, EVENT_CLOCK, NULL, NULL);
    if (session->record.state != STATE_ENDED) /* the timer's clock is not the wall's */
        (void)session_arm(session);
    session_release(session);
}

struct session *session_new(struct engine *engine, struct session_record *record) {
    struct session *session = NEW(struct session);
    session->record = *record;
    *record = (struct session_record){ 0 };
    session->engine = engine;
    session->references = 1;
    session->recorded_state = -1;
    session->expiry = timer_new(engine->options.loop, on_expiry, session);
    HASH_ADD_STR(engine->sessions, record.id, session);
    return session;
}

struct session *session_find(const struct engine *engine, const char *id) {
    struct session *session;
    HASH_FIND_STR(engine->sessions, id, session);
    return session;
}

struct session *session_hold(struct session *session) {
    session->references++;
    return session;
}

void session_release(struct session *session) {
    if (!session || --session->references > 0)
        return;
    timer_free(session->expiry);
    session_record_done(&session->record);
    free(session);
}

const struct session_record *session_record(const struct session *session) {
    return &session->record;
}

struct lease session_arm(struct session *session) {
    uint64_t left_ms = clock_until(clock_unix_ms(), session->record.expires_at);
    timer_set(session->expiry, left_ms);
    return (
        struct lease){ .claimed = true, .freeze_in_ms = NEVER, .end_in_ms = left_ms + BACKSTOP_MS };
}

int session_explain_end(const struct session_record *record, struct wb_error *err) {
    return wb_fail(err, WB_ENDED, "the session has ended: %s",
                   end_reason_names[record->end_reason]);
}

void op_finish(struct engine_op *op, const struct session_record *record) {
    op->done(op, op->error.code ? NULL : record);
}

static void release_resources(struct session *session, unsigned effects) {
    struct engine *engine = session->engine;
    if (effects & EFFECT_WITHDRAW) {
        fleet_withdraw(&engine->fleet, &session->claim);
        planner_wake(engine);
    }
    if (effects & EFFECT_DESTROY && session->sandbox) {
        struct wb_error why;
        session_explain_end(&session->record, &why);
        sandbox_stop(session->sandbox, &why);
    }
}

void session_forget(struct session *session) {
    struct engine *engine = session->engine;
    if (session->forgotten)
        return;
    session->forgotten = true;
    if (engine->sweep_next == session)
        engine->sweep_next = session->hh.next;
    HASH_DEL(engine->sessions, session);
    timer_set(session->expiry, NEVER);
    release_resources(session, session_step(&session->record, EVENT_RECORD_LOST, clock_unix_ms()));
    claim_answer(session);
    session_release(session);
}

static void note_end(struct session *session, const char *detail) {
    struct session_record *record = &session->record;
    struct wb_metrics *metrics = session->engine->metrics;
    free(record->end_detail);
    record->end_detail = detail && record->end_reason != END_EXPIRED ? xstrdup(detail) : NULL;
    timer_set(session->expiry, NEVER);
    if (record->version == 0)
        return;
    const char *reason = end_reason_names[record->end_reason];
    log_info("session ended", "session", record->id, "reason", reason, "detail",
             record->end_detail);
    wb_metrics_add(metrics, WB_METRIC_SESSIONS_ENDED, WB_LABELS(reason), 1);
    if (record->end_reason == END_CRASHED)
        wb_metrics_add(metrics, WB_METRIC_CRASHES, WB_LABELS(record->provider), 1);
    if (record->end_reason == END_ORPHANED)
        wb_metrics_add(metrics, WB_METRIC_ORPHANS_REAPED, WB_LABELS(record->provider), 1);
    if (record->end_reason == END_EXPIRED)
        session_count_cap_hit(session, WB_CAP_LIFETIME);
    events_flush(session->engine); /* its commands' events come before that of its end */
}

void session_apply(struct session *session, enum session_event event, const char *detail,
                   struct engine_op *op) {
    struct session_record *record = &session_hold(session)->record;
    unsigned effects = session_step(record, event, clock_unix_ms());
    bool ended = effects && record->state == STATE_ENDED;
    if (ended)
        note_end(session, detail);
    release_resources(session, effects);

    /* One that ends before its first write was never known to anyone but its creator. */
    bool unknown = ended && record->version == 0;
    if (unknown)
        session_forget(session);
    if (effects & EFFECT_RECORD && !unknown)
        persist(session, NULL, op);
    else if (op)
        op_finish(op, record);
    session_release(session);
}
