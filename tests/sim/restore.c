/* From a claim to a running sandbox with the head laid on it. */
#include "sim.h"

#define QUEUE_WAIT_MS (2 * SECOND_MS)

struct lay {
    struct member *member;
    struct head head;
    bool lost;
};

void restore_claim(struct session *session) {
    session->claim = (struct fleet_claim){ .choices = { &engine.pool },
                                           .choice_count = 1,
                                           .give_up_at = now.steady + QUEUE_WAIT_MS };
    fleet_claim(&engine.fleet, &session->claim);
}

void restore_fail(struct session *session) {
    note("session %d gets no sandbox", session->story->number);
    if (session->record.state == STATE_STARTING) {
        session_apply(session, EVENT_START_FAILED);
        return;
    }
    if (session->member)
        member_stop(session->member);
    calls_turn_away(session);
    life_unrestored(&session->life, now.steady);
    stir(session);
}

static void serve_lay(struct message *message) {
    struct lay *lay = message->data;
    if (!engine.redis.open || strikes(FAULT_LAY_FAILS))
        message->outcome = REFUSED;
    else if (tree_is_lost(&lay->head.tree))
        lay->lost = true;
    else
        agent_lay(lay->member->sandbox, &lay->head);
}

static void complete(struct session *session) {
    session->record.sandbox.pid = session->member->sandbox->number;
    session_apply(session, EVENT_SANDBOX_READY);
}

static void on_laid(struct message *message) {
    const struct lay *lay = message->data;
    struct session *session = lay->member->session;
    if (!session)
        return;
    if (message->outcome != DONE || (lay->lost && session->record.state == STATE_STARTING))
        restore_fail(session);
    else if (lay->lost)
        session_apply(session, EVENT_CHECKPOINT_LOST);
    else
        complete(session);
}

static void on_leased(struct session *session, const struct lease *lease) {
    if (files_equal(tree_files(&session->record.head.tree), NO_FILES)) {
        session->record.head.mark = MARK_UNTOUCHED;
        complete(session);
        return;
    }
    lease->member->laying = true;
    struct lay *lay = MAKE(struct lay);
    *lay = (struct lay){ .member = session->member, .head = session->record.head };
    line_send(&lay->member->link,
              (struct message){ .serve = serve_lay, .done = on_laid, .data = lay });
}

void restore_granted(struct session *session, struct member *member) {
    struct sandbox *sandbox = member->sandbox;
    int number = session->story->number;
    note("session %d gets sandbox %d", number, sandbox->number);
    REQUIRE(!sandbox->served, "sandbox %d serves a second time", sandbox->number);
    REQUIRE(!session->member, "session %d has two sandboxes", number);
    sandbox->served = session->story;
    session->member = member;
    member->session = session;
    session_lease(session, on_leased);
}
