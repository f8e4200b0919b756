/* Calls that the daemon makes for a session. */
#include <utlist.h>

#include "engine/private.h"

static void finish(void *data, struct fetch_result *result) {
    struct fetch_op *op = data;
    DL_DELETE(op->session->fetches, op);
    op->fetch = NULL;
    op->done(op, result);
}

int hold_fetch(const struct hold *hold, const struct fetch_request *request, struct fetch_op *op,
               struct wb_error *err) {
    struct session *session = hold->session;
    if (session->engine->leaving)
        return engine_check_ready(session->engine, err);
    if (session_check_live(session, err) < 0)
        return -1;
    /* It needs no seat, but must not keep the credentials of a template that it cannot wake in. */
    if (session->record.state == STATE_HIBERNATED &&
        seat_check(session->engine, &session->record, true, err) < 0)
        return -1;
    op->session = session;
    op->fetch = gate_fetch(gates_of_session(session), request, finish, op, err);
    if (!op->fetch)
        return -1;
    DL_APPEND(session->fetches, op);
    return 0;
}

void fetch_op_cancel(struct fetch_op *op) {
    if (!op->fetch)
        return;
    DL_DELETE(op->session->fetches, op);
    fetch_cancel(op->fetch);
    op->fetch = NULL;
}

void fetches_fail(struct session *session, const struct wb_error *why) {
    while (session->fetches) {
        fetch_cancel(session->fetches->fetch);
        finish(session->fetches, &(struct fetch_result){ .error = *why, .sent = true });
    }
    passage_close(&session->passage);
}
