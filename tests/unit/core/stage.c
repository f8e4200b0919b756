#include "stage.h"

#include "base/text.h"

struct stage stage;

static const char *make(const struct move *move) {
    static const char *const saves[] = { "", "save changes", "save thorough", "save checkpoint",
                                         "save rollback" };
    static const char *const others[] = {
        [MOVE_WARN] = "warn",           [MOVE_FREEZE] = "freeze", [MOVE_THAW] = "thaw",
        [MOVE_SAMPLE] = "sample",       [MOVE_CLAIM] = "claim",   [MOVE_ADMIT] = "admit",
        [MOVE_TURN_AWAY] = "turn away", [MOVE_ANSWER] = "answer",
    };
    struct session_record *record = &stage.record;
    if (move->type == MOVE_EVENT) {
        happen(move->event);
        return record->end_reason ? end_reason_names[record->end_reason]
                                  : session_state_names[record->state];
    }
    if (move->type == MOVE_SAVE) {
        stage.save = move->save;
        return saves[move->save];
    }
    for (; stage.arrived > stage.life.waiting; stage.arrived--)
        if (move->type == MOVE_ADMIT)
            life_enter(&stage.life, stage.kind, stage.around.steady_ms);
    if (move->type == MOVE_WARN)
        record->warned_for = record->expires_at;
    return others[move->type];
}

const char *moves(void) {
    static const char *const errors[WB_CODE_COUNT] = {
        [WB_OK] = "",
        [WB_CONFLICT] = " conflict",
        [WB_UNAVAILABLE] = " unavailable",
        [WB_ENDED] = " ended",
    };
    AUTO_BUFFER struct buffer trace = { 0 };
    struct move move;
    while ((move = life_next(&stage.life, &stage.record, &stage.around)).type != MOVE_NONE) {
        buffer_printf(&trace, "%s%s%s", trace.size ? "; " : "", make(&move),
                      errors[move.error.code]);
        cr_assert_lt(trace.size, sizeof stage.trace, "it never ends: %s", trace.data);
    }
    stage.wait_ms = move.wait_ms;
    TEXT_COPY(stage.trace, buffer_text(&trace));
    return stage.trace;
}

void pass(uint64_t ms) {
    stage.around.steady_ms += ms;
    stage.around.unix_ms += ms;
}

void arrive(enum call_kind kind) {
    stage.kind = kind;
    stage.arrived++;
    life_wait(&stage.life);
}

void happen(enum session_event event) {
    life_step(&stage.life, &stage.record, event, &stage.around);
    stage.around.attached = session_has_sandbox(&stage.record);
}

void request(enum request what) {
    life_request(&stage.life, &stage.record, what, stage.around.steady_ms);
}

void saved(bool succeeded) {
    life_saved(&stage.life, stage.save, succeeded, stage.around.steady_ms);
}

void sampled(uint64_t used_ms, bool has_processes) {
    stage.cpu_us += used_ms * 1000;
    life_sampled(&stage.life, &stage.record, stage.cpu_us, has_processes, stage.around.steady_ms);
}

void leave(enum call_kind kind) {
    life_leave(&stage.life, &stage.record, kind, stage.record.generation, stage.around.steady_ms);
}

void begin_running(enum wb_save_when when) {
    stage = (struct stage){
        .record = { .created_at = 1000 * DAY_MS,
                    .expires_at = 1000 * DAY_MS + LIFETIME_MS,
                    .policy = { SUSPEND_MS, HIBERNATE_MS, when, 1, HOUR_MS, { 0 } } },
        .around = { .unix_ms = 1000 * DAY_MS, .steady_ms = DAY_MS, .store_up = true },
    };
    MOVES("claim");
    happen(EVENT_SANDBOX_READY);
    MOVES("");
}

void begin_hibernated(void) {
    begin_running(WB_SAVE_ON_CALL);
    request(REQUEST_HIBERNATE);
    MOVES("freeze; save thorough");
    saved(true);
    MOVES("hibernated; answer");
}

void enter(enum call_kind kind) {
    arrive(kind);
    MOVES("admit");
}
