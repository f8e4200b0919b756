/* Asks life_next what a session should do, and does it. */
#include <sys/param.h>

#include "sim.h"

#define MAX_MOVES 100
#define BACKSTOP_MS 250

const char *const move_names[MOVE_ANSWER + 1] = {
    [MOVE_NONE] = "wait",           [MOVE_EVENT] = "step",    [MOVE_WARN] = "warn",
    [MOVE_FREEZE] = "freeze",       [MOVE_THAW] = "thaw",     [MOVE_SAMPLE] = "sample",
    [MOVE_SAVE] = "save",           [MOVE_CLAIM] = "claim",   [MOVE_ADMIT] = "admit",
    [MOVE_TURN_AWAY] = "turn away", [MOVE_ANSWER] = "answer", [MOVE_WARN_COST] = "warn of cost",
    [MOVE_POST] = "post",           [MOVE_LEASE] = "lease",
};

struct surroundings surroundings_of(const struct session *session) {
    return (struct surroundings){
        .unix_ms = now.wall,
        .steady_ms = now.steady,
        .store_up = engine.redis.open,
        .budgeted = store.budget != NEVER,
        .attached = session->member && session->member->link.open,
        .write = session->writes > 0   ? WRITE_IN_FLIGHT
                 : session->unrecorded ? WRITE_FAILED
                                       : WRITE_CONFIRMED,
    };
}

void stir(struct session *session) {
    session->stirred = true;
}

static void release(struct session *session) {
    struct call *askers = session->askers;
    session->askers = NULL;
    session->save_failed = false;
    fleet_withdraw(&engine.fleet, &session->claim);
    if (session->member)
        member_stop(session->member);
    calls_saved(askers, false);
}

void session_apply(struct session *session, enum session_event event) {
    struct session_record *record = &session->record;
    struct surroundings around = surroundings_of(session);
    session->story->deaths += event == EVENT_SANDBOX_DIED;
    unsigned effects = life_step(&session->life, record, event, &around);
    stir(session);
    if (!effects)
        return;
    note("session %d is %s %s", session->story->number, session_state_names[record->state],
         end_reason_names[record->end_reason]);
    reached.states[record->state]++;
    reached.ends[record->end_reason]++;
    rules_check_change(session, event);
    if (effects & EFFECT_RELEASE)
        release(session);
    if (effects & EFFECT_RECORD)
        persist(session);
}

static void serve_lease(struct message *message) {
    struct lease *lease = message->data;
    struct sandbox *sandbox = lease->member->sandbox;
    agent_lease(sandbox, lease->frozen, lease->runway);
    host.delay_cost += rate_cost(lease->rate, now.steady - lease->sent_at);
    lease->cpu_us = sandbox->cpu_us;
    lease->has_processes = sandbox->workload.living_ms > 0;
}

static void on_leased(struct message *message) {
    const struct lease *lease = message->data;
    if (message->outcome == DONE && lease->next)
        lease->next(lease->member->session, lease);
}

void session_lease(struct session *session, leased_fn *next) {
    struct lease *lease = MAKE(struct lease);
    *lease = (struct lease){
        .member = session->member,
        .frozen = session->life.frozen,
        .runway = funds_runway(&session->life, &session->record, now.steady),
        .sent_at = now.steady,
        .rate = session->record.meter.rates.running,
        .next = next,
    };
    uint64_t left_ms = clock_until(now.wall, session->record.expires_at) + BACKSTOP_MS;
    lease->runway.end_in_ms = MIN(lease->runway.end_in_ms, left_ms);
    line_send(&session->member->link,
              (struct message){ .serve = serve_lease, .done = on_leased, .data = lease });
}

static void on_sampled(struct session *session, const struct lease *lease) {
    life_sampled(&session->life, &session->record, lease->cpu_us, lease->has_processes, now.steady);
    stir(session);
}

static void make_move(struct session *session, const struct move *move) {
    switch (move->type) {
    case MOVE_EVENT:
        session_apply(session, move->event);
        break;
    case MOVE_WARN:
        session->record.warned_for = session->record.expires_at;
        persist(session);
        break;
    case MOVE_WARN_COST:
        session->record.cost_warned_for = session->record.limits.of[WB_CAP_COST];
        persist(session);
        break;
    case MOVE_POST:
        persist(session);
        break;
    case MOVE_LEASE:
    case MOVE_FREEZE:
    case MOVE_THAW:
        session_lease(session, NULL);
        break;
    case MOVE_SAMPLE:
        session_lease(session, on_sampled);
        break;
    case MOVE_SAVE:
        save_begin(session, move->save);
        break;
    case MOVE_CLAIM:
        restore_claim(session);
        break;
    case MOVE_ADMIT:
        calls_admit(session);
        break;
    case MOVE_TURN_AWAY:
        calls_turn_away(session);
        break;
    case MOVE_ANSWER:
        session->request = REQUEST_NONE;
        if (!move->error.code)
            persist(session);
        break;
    case MOVE_NONE:
        break;
    }
}

static void on_timer(void *data) {
    struct session *session = data;
    if (session->wake_at == now.steady)
        stir(session);
}

static void rest(struct session *session, uint64_t wait_ms) {
    uint64_t wake_at = clock_after(now.steady, wait_ms);
    REQUIRE(wait_ms > 0, "life_next spins on session %d", session->story->number);
    if (wake_at != session->wake_at)
        daemon_after(wait_ms, on_timer, session);
    session->wake_at = wake_at;
    session->stirred = false;
}

void session_drive(struct session *session) {
    for (int moves = 0; moves < MAX_MOVES; moves++) {
        if (session->record.state == STATE_RUNNING && !session->served)
            return; /* until its first write has been answered */
        struct surroundings around = surroundings_of(session);
        struct move move = life_next(&session->life, &session->record, &around);
        reached.moves[move.type]++;
        if (move.type == MOVE_NONE) {
            rest(session, move.wait_ms);
            return;
        }
        note("session %d: %s %s%s", session->story->number, move_names[move.type],
             save_names[move.save], move.error.message);
        rules_check_move(session, &move);
        if (move.type != MOVE_SAMPLE)
            faults_tempt();
        make_move(session, &move);
    }
    broken("life_next never runs out of moves for session %d", session->story->number);
}
