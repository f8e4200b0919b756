#include "core/session.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"

const char *const session_state_names[STATE_COUNT + 1] = { "starting", "running", "ended" };
const char *const end_reason_names[END_COUNT + 1] = { "",        "deleted",      "expired",
                                                      "crashed", "start_failed", "orphaned" };

enum {
    ABORT = EFFECT_RECORD | EFFECT_WITHDRAW | EFFECT_DESTROY,
    END = EFFECT_RECORD | EFFECT_DESTROY
};

static const struct step {
    enum session_state next;
    enum end_reason reason;
    unsigned effects;
} steps[STATE_COUNT][EVENT_COUNT] = {
    [STATE_STARTING][EVENT_SANDBOX_READY] = { STATE_RUNNING, END_NONE, EFFECT_RECORD },
    [STATE_STARTING][EVENT_START_FAILED] = { STATE_ENDED, END_START_FAILED, ABORT },
    [STATE_STARTING][EVENT_DELETE] = { STATE_ENDED, END_DELETED, ABORT },
    [STATE_STARTING][EVENT_CLOCK] = { STATE_ENDED, END_EXPIRED, ABORT },
    [STATE_STARTING][EVENT_RECORD_LOST] = { STATE_ENDED, END_ORPHANED, ABORT },
    /* Its first write failed, so no client has been told of it. */
    [STATE_RUNNING][EVENT_START_FAILED] = { STATE_ENDED, END_START_FAILED, END },
    [STATE_RUNNING][EVENT_SANDBOX_DIED] = { STATE_ENDED, END_CRASHED, END },
    [STATE_RUNNING][EVENT_DELETE] = { STATE_ENDED, END_DELETED, END },
    [STATE_RUNNING][EVENT_CLOCK] = { STATE_ENDED, END_EXPIRED, END },
    [STATE_RUNNING][EVENT_RECORD_LOST] = { STATE_ENDED, END_ORPHANED, END },
};

void session_record_done(struct session_record *record) {
    strings_done(&record->labels);
    strings_done(&record->env);
    strings_done(&record->template_env);
    free(record->end_detail);
}

unsigned session_step(struct session_record *record, enum session_event event, uint64_t now) {
    assert(record->state < STATE_COUNT && event < EVENT_COUNT);
    /* The deadline outranks all else: an agent that has ended itself on time did not crash. */
    if (now >= record->expires_at)
        event = EVENT_CLOCK;
    else if (event == EVENT_CLOCK)
        return 0;

    const struct step *step = &steps[record->state][event];
    if (!step->effects)
        return 0;
    record->state = step->next;
    if (step->next == STATE_RUNNING)
        record->generation++;
    if (step->next == STATE_ENDED) {
        record->end_reason = step->reason;
        record->ended_at = event == EVENT_CLOCK ? record->expires_at : now;
        record->sandbox = (struct wb_sandbox){ 0 };
    }
    return step->effects;
}

int session_deadline(const struct session_record *record, uint64_t expires_in_ms, uint64_t now,
                     uint64_t *expires_at, struct wb_error *err) {
    uint64_t lifetime = record->limits.of[WB_CAP_LIFETIME];
    uint64_t left = clock_until(now, record->created_at + lifetime);
    if (expires_in_ms > left)
        return wb_fail(err, WB_INVALID,
                       "expires_in: %s from now is past %s, where limits.lifetime (%s) ends",
                       unit_format(WB_UNIT_MS, expires_in_ms).text,
                       unit_format_time(now + left).text, unit_format(WB_UNIT_MS, lifetime).text);
    *expires_at = now + (expires_in_ms ? expires_in_ms : left);
    return 0;
}

int session_command_timeout(const struct session_record *record, uint64_t wanted_ms,
                            bool background, uint64_t *timeout_ms, struct wb_error *err) {
    enum wb_cap cap = background ? WB_CAP_LIFETIME : WB_CAP_COMMAND;
    uint64_t most = record->limits.of[cap];
    if (wanted_ms > most)
        return wb_fail(err, WB_INVALID, "timeout: %s is above limits.%s (%s)",
                       unit_format(WB_UNIT_MS, wanted_ms).text, wb_caps[cap].name,
                       unit_format(WB_UNIT_MS, most).text);
    *timeout_ms = wanted_ms ? wanted_ms : background ? NEVER : most;
    return 0;
}

int limits_narrow(const struct wb_limits *allowed, const struct wb_limits *requested,
                  const struct wb_capabilities *can, struct wb_limits *limits,
                  struct wb_error *err) {
    for (int cap = 0; cap < WB_CAP_COUNT; cap++) {
        const struct wb_cap_info *info = &wb_caps[cap];
        enum wb_cap_support support = cap < WB_PROVIDER_CAPS ? can->caps[cap] : WB_CAP_SETTABLE;
        uint64_t wanted = requested->of[cap], most = allowed->of[cap];
        if (wanted > most)
            return wb_fail(err, WB_INVALID, "limits.%s: %s is above the template's %s", info->name,
                           unit_format(info->unit, wanted).text,
                           unit_format(info->unit, most).text);
        if (wanted && support == WB_CAP_ABSENT)
            return wb_fail(err, WB_UNSUPPORTED, "limits.%s: the provider cannot enforce it",
                           info->name);
        if (wanted && wanted < most && support == WB_CAP_FIXED)
            return wb_fail(err, WB_UNSUPPORTED,
                           "limits.%s: the provider cannot lower it for a claim", info->name);
        limits->of[cap] = support == WB_CAP_ABSENT ? 0 : wanted ? wanted : most;
    }
    return 0;
}
