/* The books of a session's life. life_plan.c decides. */
#include <assert.h>
#include <sys/param.h>

#include "base/clock.h"
#include "core/funds.h"
#include "core/life_private.h"

#define REQUEST_PATIENCE_MS (5 * SECOND_MS)

#define SAMPLES_PER_IDLE_PERIOD 4
#define MAX_SAMPLE_INTERVAL_MS (2 * SECOND_MS)
#define BUSY_MILLICORES UINT64_C(50)

#define REST_PER_SAVE 4
#define FIRST_RETRY_MS SECOND_MS
#define MAX_RETRY_MS (30 * SECOND_MS)

#define STABLE_MS MINUTE_MS
#define MAX_CRASHES 5
#define FIRST_CRASH_REST_MS UINT64_C(250)

uint64_t life_idle_limit(const struct wb_policy *policy) {
    return MIN(policy->suspend_ms, policy->when == WB_SAVE_NEVER ? NEVER : policy->hibernate_ms);
}

bool life_saves_on_call(const struct session_record *record) {
    return record->policy.when == WB_SAVE_ON_CALL ||
           (record->policy.when == WB_SAVE_WHEN_IDLE && record->warned_for == record->expires_at);
}

static uint64_t sample_interval(const struct session_record *record) {
    return MIN(life_idle_limit(&record->policy) / SAMPLES_PER_IDLE_PERIOD, MAX_SAMPLE_INTERVAL_MS);
}

static uint64_t retry_delay(unsigned failures) {
    return MIN(FIRST_RETRY_MS << MIN(failures - 1, 8), MAX_RETRY_MS);
}

/* What a call used is no sign of background work, so the next sample is only a baseline. */
static void note_activity(struct life *life, const struct session_record *record, uint64_t now) {
    life->active_at = now;
    life->has_baseline = false;
    life->sample_at = now + sample_interval(record);
}

/* The volume may have changed, or may do so from now on. */
static void stir(struct life *life, uint64_t now) {
    if (life->quiet)
        life->save_at = MAX(life->save_at, now + SAVE_INTERVAL_MS);
    life->quiet = false;
    life->dirty = true;
}

static void lose_sandbox(struct life *life) {
    life->frozen = life->claiming = life->sampling = life->save_asked = life->settling = false;
    life->tried = life->covering = life->secured = SAVE_NONE;
    life->save_failures = 0;
}

static void gain_sandbox(struct life *life, const struct session_record *record, uint64_t now) {
    life->claiming = life->reviving = false;
    life->settling = life->quiet = true;
    life->born_at = now;
    life->save_at = 0;
    /* The agent has counted down since the claim, and the meter starts only now. */
    life->funds.lease_is_stale =
        meter_stop(&record->meter, record->limits.of[WB_CAP_COST]) != NEVER;
    stir(life, now);
    note_activity(life, record, now);
}

static void begin_restore(struct life *life, bool reviving) {
    life->reviving = reviving;
    life->restore_failures = 0;
    life->retry_at = 0;
}

/* Returns whether it is worth another sandbox. */
static bool count_crash(struct life *life, const struct session_record *record, uint64_t now) {
    if (session_has_sandbox(record) && now - life->born_at >= STABLE_MS)
        life->crashes = 0;
    life->rest_until = life->crashes ? now + (FIRST_CRASH_REST_MS << (life->crashes - 1)) : 0;
    bool restorable = record->policy.when != WB_SAVE_NEVER || record->state == STATE_RESTORING;
    return ++life->crashes <= MAX_CRASHES && restorable;
}

unsigned life_step(struct life *life, struct session_record *record, enum session_event event,
                   const struct surroundings *around) {
    uint64_t now = around->steady_ms;
    bool could_crash = session_has_sandbox(record) || record->state == STATE_RESTORING;
    life->died_meanwhile |= event == EVENT_SANDBOX_DIED && session_has_sandbox(record);
    if (event == EVENT_SANDBOX_DIED && could_crash && !count_crash(life, record, now))
        event = EVENT_CRASHED_FOR_GOOD;
    unsigned effects = session_step(record, event, around->unix_ms);
    if (effects & EFFECT_RELEASE)
        lose_sandbox(life);
    if (effects && record->state == STATE_RESTORING)
        begin_restore(life, event == EVENT_SANDBOX_DIED);
    if (effects && record->state == STATE_RUNNING && event == EVENT_SANDBOX_READY)
        gain_sandbox(life, record, now);
    funds_read(life, record, around);
    record->active_at = around->unix_ms - (now - life->active_at);
    return effects;
}

void life_adopt(struct life *life, const struct session_record *record,
                const struct surroundings *around) {
    uint64_t now = around->steady_ms;
    *life = (struct life){ .born_at = now, .dirty = true };
    note_activity(life, record, now);
    begin_restore(life, record->state == STATE_RESTORING);
    life->frozen = record->state == STATE_SUSPENDED;
    if (life->frozen)
        life->active_at -= MIN(clock_until(record->active_at, around->unix_ms), now);
}

void life_wait(struct life *life) {
    life->waiting++;
}

void life_enter(struct life *life, enum call_kind kind, uint64_t now) {
    life->calls[kind]++;
    stir(life, now);
}

void life_leave(struct life *life, const struct session_record *record, enum call_kind kind,
                uint64_t generation, uint64_t now) {
    assert(life->calls[kind] > 0);
    life->calls[kind]--;
    if (record->state == STATE_RUNNING)
        note_activity(life, record, now);
    if (record->state == STATE_RUNNING && generation == record->generation)
        life->crashes = 0;
}

/* A later sandbox may be saved whole, and yet lack what the call did. */
bool life_ask_save(struct life *life, const struct session_record *record, uint64_t generation) {
    bool saves = session_has_sandbox(record) && generation == record->generation &&
                 record->policy.when != WB_SAVE_NEVER;
    life->save_asked |= saves;
    return saves;
}

void life_request(struct life *life, const struct session_record *record, enum request request,
                  uint64_t now) {
    assert(life->request == REQUEST_NONE);
    life->request = request;
    life->died_meanwhile = false;
    life->give_up_at = now + REQUEST_PATIENCE_MS;
    life->tried = life->covering; /* whoever asks need not sit out a failure's backoff */
    if (request == REQUEST_SUSPEND && record->state == STATE_RUNNING)
        note_activity(life, record, now);
}

void life_request_waited(struct life *life, uint64_t waited_ms) {
    life->give_up_at -= MIN(waited_ms, REQUEST_PATIENCE_MS);
}

void life_works(struct life *life, const struct session_record *record, uint64_t now) {
    note_activity(life, record, now);
}

/* Between two samples it has run for an interval at least. The time between their answers would
 * count a slow agent against it. */
static bool was_busy(const struct life *life, const struct session_record *record,
                     uint64_t cpu_us) {
    uint64_t cap = record->limits.of[WB_CAP_CPU];
    uint64_t millicores = cap ? MIN(BUSY_MILLICORES, cap / 2) : BUSY_MILLICORES;
    return cpu_us > life->cpu_us + millicores * sample_interval(record);
}

void life_sampled(struct life *life, const struct session_record *record, uint64_t cpu_us,
                  bool has_processes, uint64_t now) {
    life->sampling = false;
    if (life->calls[CALL_WORKS] > 0 || life->calls[CALL_WATCHES] > 0)
        return;
    if (life->has_baseline && was_busy(life, record, cpu_us))
        life->active_at = now;
    else if (life->has_baseline)
        life->calm_at = now;
    life->has_baseline = true;
    life->cpu_us = cpu_us;
    life->sample_at = now + sample_interval(record);
    life->quiet = !has_processes;
    life->dirty = true; /* the last process may have written after the latest save began */
}

void life_saved(struct life *life, enum save_kind kind, bool succeeded, uint64_t now) {
    life->saving = false;
    life->sample_at += now - life->save_began_at; /* the workload was held still */
    if (kind == SAVE_CHECKPOINT || kind == SAVE_ROLLBACK)
        life->request = REQUEST_NONE;
    if (kind == SAVE_ROLLBACK) /* it says nothing of the volume */
        return;
    if (succeeded)
        life->secured = MAX(life->secured, life->covering);
    life->covering = SAVE_NONE;
    life->dirty |= !succeeded;
    /* Saves that calls ask for can fail in quick succession, and must not hurry the backoff. */
    bool was_retry = life->save_failures == 0 || life->save_began_at >= life->save_at;
    life->save_failures = succeeded ? 0 : life->save_failures + was_retry;
    uint64_t pause = succeeded ? SAVE_INTERVAL_MS : retry_delay(life->save_failures);
    life->save_at = now + MAX(pause, REST_PER_SAVE * (now - life->save_began_at));
}

void life_unrestored(struct life *life, uint64_t now) {
    life->claiming = false;
    life->waiting = 0;
    life->retry_at = now + retry_delay(++life->restore_failures);
}

void life_head_checked(struct life *life, bool lost, bool moved) {
    if (moved || (lost && !life->head_lost)) {
        life->dirty = true;
        life->tried = life->covering;
        life->secured = SAVE_NONE;
        life->save_at = 0;
    }
    life->head_lost = lost;
}

void life_store_returned(struct life *life) {
    if (life->save_failures > 0)
        life->save_at = 0;
}
