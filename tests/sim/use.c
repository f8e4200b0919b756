/* A call: it waits, enters, pings the agent, does its work, is saved, and leaves. */
#include <utlist.h>

#include "sim.h"

static enum call_kind kind_of(const struct call *call) {
    return call->purpose == TO_WATCH ? CALL_WATCHES : CALL_WORKS;
}

static void await_admission(struct call *call) {
    DL_APPEND(call->session->waiting, call);
    life_wait(&call->session->life);
    stir(call->session);
}

static void leave(struct call *call) {
    struct session *session = call->session;
    life_leave(&session->life, &session->record, kind_of(call), call->generation, now.steady);
    session->working -= kind_of(call) == CALL_WORKS;
    if (session->record.state == STATE_RUNNING)
        session->called_at = now.steady;
    stir(session);
}

static void answer(struct call *call, bool saved) {
    struct session *session = call->session;
    note("session %d answers a call%s", session->story->number, saved ? ", saved" : "");
    session->unanswered--;
    if (saved)
        rules_acknowledge(session->story, call->seen);
    if (call->purpose != TO_FORK)
        leave(call);
    else if (saved)
        client_fork(session);
}

static void ask_save(struct call *call) {
    struct session *session = call->session;
    if (life_ask_save(&session->life, &session->record, call->generation))
        DL_APPEND(session->askers, call);
    else
        answer(call, false);
    stir(session);
}

static void on_output_sent(void *data) {
    struct call *call = data;
    if (call->purpose == TO_RUN && life_saves_on_call(&call->session->record))
        ask_save(call);
    else
        answer(call, false);
}

static void serve_exit(struct message *message) {
    struct call *call = message->data;
    struct sandbox *sandbox = call->member->sandbox;
    struct workload *workload = &sandbox->workload;
    call->is_stalled =
        sandbox->frozen ? call->session->was_stopped : now.steady >= sandbox->freeze_at;
    if (call->purpose == TO_WATCH || call->is_stalled)
        return;
    REQUIRE(!sandbox->frozen, "a command runs in frozen sandbox %d", sandbox->number);
    sandbox_catch_up(sandbox);
    if (call->writes)
        agent_write(sandbox);
    if (call->leaves_running.living_ms)
        *workload = call->leaves_running;
    call->seen = sandbox->volume;
}

static task_fn exit_command;

/* A slow client can still be reading when the session has moved on. */
static void on_exited(struct message *message) {
    struct call *call = message->data;
    if (message->outcome == DONE && call->is_stalled)
        daemon_after(200, exit_command, call);
    else if (message->outcome == DONE)
        daemon_after(ONE_OF(0, 0, 0, 20, 500), on_output_sent, message->data);
    else
        answer(message->data, false);
}

static void exit_command(void *data) {
    struct call *call = data;
    line_send(&call->member->link,
              (struct message){ .serve = serve_exit, .done = on_exited, .data = call });
}

static void on_pinged(struct message *message) {
    struct call *call = message->data;
    if (message->outcome == DONE) {
        daemon_after(call->takes_ms, exit_command, call);
    } else {
        leave(call);
        await_admission(call);
    }
}

void call_begin(struct call *call) {
    struct session *session = call->session;
    session->unanswered++;
    if (call->purpose != TO_FORK) {
        await_admission(call);
        return;
    }
    call->generation = session->record.generation;
    call->seen = session->member->sandbox->volume;
    ask_save(call);
}

void calls_admit(struct session *session) {
    struct call *call;
    DL_FOREACH(session->waiting, call) {
        life_enter(&session->life, kind_of(call), now.steady);
        session->working += kind_of(call) == CALL_WORKS;
        call->member = session->member;
        call->generation = session->record.generation;
        line_send(&call->member->link, (struct message){ .done = on_pinged, .data = call });
    }
    session->waiting = NULL;
}

void calls_turn_away(struct session *session) {
    const struct call *call;
    DL_FOREACH(session->waiting, call)
        session->unanswered--;
    session->waiting = NULL;
}

void calls_saved(struct call *calls, bool saved) {
    struct call *call;
    DL_FOREACH(calls, call)
        answer(call, saved);
}
