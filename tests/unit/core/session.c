#include <criterion/criterion.h>
#include <string.h>

#include "base/clock.h"
#include "core/session.h"

static struct session_record starting(void) {
    return (struct session_record){
        .created_at = 1000,
        .expires_at = 5000,
        .limits.of = { [WB_CAP_LIFETIME] = 9000, [WB_CAP_COMMAND] = 600 },
    };
}

static struct session_record running(void) {
    struct session_record record = starting();
    cr_assert_eq(session_step(&record, EVENT_SANDBOX_READY, 1001), EFFECT_RECORD);
    cr_assert(record.state == STATE_RUNNING && record.generation == 1);
    return record;
}

Test(session, a_delete_while_starting_takes_the_claim_back) {
    struct session_record record = starting();
    cr_expect_eq(session_step(&record, EVENT_DELETE, 1200), EFFECT_RECORD | EFFECT_RELEASE);
    cr_expect(record.end_reason == END_DELETED && record.ended_at == 1200);
}

Test(session, the_first_end_is_final) {
    for (int event = 0; event < EVENT_COUNT; event++) {
        struct session_record record = running();
        session_step(&record, EVENT_CRASHED_FOR_GOOD, 2000);
        cr_expect_eq(session_step(&record, event, 9999), 0);
        cr_expect(record.end_reason == END_CRASHED && record.ended_at == 2000);
    }
}

Test(session, a_timer_that_fires_early_ends_nothing) {
    struct session_record record = running();
    cr_expect_eq(session_step(&record, EVENT_CLOCK, 4999), 0);
    cr_expect_eq(record.state, STATE_RUNNING);
}

Test(session, past_its_deadline_every_event_finds_it_expired) {
    for (int event = 0; event < EVENT_COUNT; event++) {
        struct session_record records[] = { starting(), running() };
        for (int i = 0; i < 2; i++) {
            cr_expect(session_step(&records[i], event, 7000) & EFFECT_RELEASE);
            cr_expect(records[i].end_reason == END_EXPIRED && records[i].ended_at == 5000);
        }
    }
}

Test(session, no_deadline_lies_past_the_lifetime) {
    struct session_record record = running();
    struct wb_error err;
    uint64_t at;
    cr_expect(session_deadline(&record, 0, 4000, &at, &err) == 0 && at == 10000);
    cr_expect(session_deadline(&record, 6000, 4000, &at, &err) == 0 && at == 10000);
    cr_expect(session_deadline(&record, 6001, 4000, &at, &err) < 0 && err.code == WB_INVALID);
}

Test(session, a_timeout_above_the_cap_is_refused_and_never_shortened) {
    struct session_record record = running();
    struct wb_error err;
    uint64_t ms;
    cr_expect(session_command_timeout(&record, 0, false, &ms, &err) == 0 && ms == 600);
    cr_expect(session_command_timeout(&record, 0, true, &ms, &err) == 0 && ms == NEVER);
    cr_expect(session_command_timeout(&record, 601, true, &ms, &err) == 0 && ms == 601);
    cr_expect(session_command_timeout(&record, 601, false, &ms, &err) < 0);
    cr_expect(strstr(err.message, "limits.command"));
}
