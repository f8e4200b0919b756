/* Timeouts, pauses and the end. A pause is a suspension that the data plane does not undo. */
#include "api/e2b/control.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

int e2b_read_timeout(const json_t *body, uint64_t *timeout_ms, struct wb_error *err) {
    return field_quantity(body, "timeout", WB_UNIT_MS, SECOND_MS, wb_caps[WB_CAP_LIFETIME].max,
                          timeout_ms, err);
}

static void reply_done(struct call *call) {
    call_reply(call, 204, NULL);
}

void e2b_get(struct call *call) {
    call_reply(call, 200, e2b_detail_json(call, call->record));
}

static uint64_t life_left_ms(const struct session_record *record) {
    return clock_until(clock_unix_ms(), record->created_at + record->limits.of[WB_CAP_LIFETIME]);
}

static void move_deadline(struct call *call, uint64_t timeout_ms, call_step *next) {
    const struct session_record *record = call->record;
    struct pausing pausing = { .term_ms = record->pausing.term_ms,
                               .hibernates = e2b_note_of(record, NOTE_PAUSE_HIBERNATES) };
    struct session_change change = { .token_id = call->caller.token_id, .pausing = &pausing };
    if (pausing.term_ms)
        pausing.at = clock_unix_ms() + timeout_ms;
    else /* the engine's clock is read a moment later */
        change.expires_in_ms = timeout_ms + SECOND_MS < life_left_ms(record) ? timeout_ms : NEVER;
    engine_update(call->api->engine, call->session_id, &change, call_await(call, next));
}

void e2b_set_timeout(struct call *call) {
    uint64_t timeout_ms = 0, left_ms = life_left_ms(call->record);
    struct wb_error err;
    if (e2b_read_timeout(call->json, &timeout_ms, &err) < 0)
        call_fail(call, &err);
    else if (session_is_paused(call->record, clock_unix_ms()))
        call_deny(call, WB_NOT_FOUND, "the sandbox is paused: connect to it first");
    else if (timeout_ms == 0 || timeout_ms > left_ms)
        call_deny(call, WB_INVALID, "timeout: give at most the %s that are left of limits.lifetime",
                  unit_format(WB_UNIT_MS, left_ms / SECOND_MS * SECOND_MS).text);
    else
        move_deadline(call, timeout_ms, reply_done);
}

static void on_reached(struct engine_op *op, const struct session_record *record) {
    (void)op;
    (void)record;
}

static void run_errand(struct call *call, enum errand_kind kind, struct engine_op *op) {
    static const struct errand_request requests[] = {
        [ERRAND_SUSPEND] = { .kind = ERRAND_SUSPEND, .reached = on_reached },
        [ERRAND_HIBERNATE] = { .kind = ERRAND_HIBERNATE, .reached = on_reached },
        [ERRAND_RESUME] = { .kind = ERRAND_RESUME, .reached = on_reached },
    };
    engine_errand(call->api->engine, call->session_id, &requests[kind], op);
}

static void await_sleep(struct call *call) {
    enum errand_kind kind = call->record->pausing.hibernates ? ERRAND_HIBERNATE : ERRAND_SUSPEND;
    run_errand(call, kind, call_await(call, reply_done));
}

void e2b_pause(struct call *call) {
    const struct session_record *record = call->record;
    bool keeps_memory = true;
    struct wb_error err;
    if (field_flag(call->json, "memory", &keeps_memory, &err) < 0) {
        call_fail(call, &err);
    } else if (session_is_paused(record, clock_unix_ms())) {
        call_deny(call, WB_CONFLICT, "the sandbox is paused already");
    } else if (!keeps_memory && record->policy.when == WB_SAVE_NEVER) {
        call_deny(call, WB_INVALID, "memory: false needs a template whose files are saved");
    } else {
        struct pausing pausing = { clock_unix_ms(), record->pausing.term_ms, !keeps_memory };
        struct session_change change = { .token_id = call->caller.token_id,
                                         .expires_in_ms = NEVER,
                                         .pausing = &pausing };
        engine_update(call->api->engine, call->session_id, &change, call_await(call, await_sleep));
    }
}

static uint64_t connect_timeout_ms(const struct call *call) {
    uint64_t timeout_ms = USUAL_TIMEOUT_MS;
    (void)e2b_read_timeout(call->json, &timeout_ms, &(struct wb_error){ 0 });
    return timeout_ms;
}

static void reply_connected(struct call *call) {
    call_reply(call, 200, e2b_sandbox_json(call, call->record));
}

static void reply_resumed(struct call *call) {
    call_reply(call, 201, e2b_sandbox_json(call, call->record));
}

/* Only now, so that a wake that fails leaves it no deadline at which its files would be lost. */
static void restart_clock(struct call *call) {
    move_deadline(call, connect_timeout_ms(call), reply_resumed);
}

static void resume(struct call *call) {
    run_errand(call, ERRAND_RESUME, call_await(call, restart_clock));
}

void e2b_connect(struct call *call) {
    bool keeps_memory = true;
    uint64_t timeout_ms = USUAL_TIMEOUT_MS, now = clock_unix_ms();
    bool is_paused = session_is_paused(call->record, now);
    struct wb_error err;
    if (e2b_read_timeout(call->json, &timeout_ms, &err) < 0 ||
        field_flag(call->json, "memory", &keeps_memory, &err) < 0)
        call_fail(call, &err);
    else if (is_paused && !keeps_memory)
        run_errand(call, ERRAND_HIBERNATE, call_await(call, resume));
    else if (is_paused)
        resume(call);
    else if (now + timeout_ms > e2b_deadline_of(call->record))
        move_deadline(call, timeout_ms, reply_connected);
    else
        reply_connected(call);
}

void e2b_update_network(struct call *call) {
    __attribute__((cleanup(claim_request_done))) struct claim_request wanted = { 0 };
    struct engine *engine = call->api->engine;
    struct wb_error err;
    if (fields_check(call->json,
                     NAMES("allowOut", "denyOut", "rules", "allow_internet_access", "egressProxy",
                           "dnsServers"),
                     &err) < 0 ||
        e2b_read_network(engine_config(engine), call->record->template, call->json, call->json,
                         &wanted, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    struct session_change change = { .token_id = call->caller.token_id,
                                     .egress =
                                         wanted.gates.has_egress ? &wanted.gates.egress : NULL,
                                     .inherits_egress = !wanted.gates.has_egress,
                                     .secrets = &wanted.secrets };
    engine_update(engine, call->session_id, &change, call_await(call, reply_done));
}
