#include "stage.h"

Test(restore, calls_enter_a_new_generation_once_it_is_recorded) {
    begin_hibernated();
    arrive(CALL_WORKS);
    MOVES("restoring; claim");
    happen(EVENT_SANDBOX_READY);
    stage.around.write = WRITE_IN_FLIGHT;
    MOVES("");
    stage.around.write = WRITE_FAILED;
    MOVES("turn away unavailable");
    stage.around.write = WRITE_CONFIRMED;
    arrive(CALL_WORKS);
    MOVES("admit");
    cr_expect_eq(stage.record.generation, 2);
}

Test(restore, it_waits_until_the_head_is_certain) {
    begin_running(WB_SAVE_ON_CALL);
    cr_assert(life_ask_save(&stage.life, &stage.record, 1));
    MOVES("save changes");
    happen(EVENT_SANDBOX_DIED);
    MOVES("");
    saved(false);
    stage.around.write = WRITE_FAILED;
    MOVES("");
    stage.around.write = WRITE_CONFIRMED;
    MOVES("claim");
}

Test(restore, a_suspended_session_that_dies_is_hibernated) {
    begin_running(WB_SAVE_ON_CALL);
    happen(EVENT_SUSPEND);
    happen(EVENT_SANDBOX_DIED);
    MOVES("");
    cr_expect_eq(stage.record.state, STATE_HIBERNATED);
}

Test(restore, one_that_is_never_saved_ends_at_its_first_crash) {
    begin_running(WB_SAVE_NEVER);
    happen(EVENT_SANDBOX_DIED);
    cr_expect_eq(stage.record.end_reason, END_CRASHED);
}

static void crash_and_come_back_after(uint64_t rest_ms) {
    happen(EVENT_SANDBOX_DIED);
    if (rest_ms > 0) {
        MOVES("");
        cr_assert_eq(stage.wait_ms, rest_ms);
        pass(rest_ms);
    }
    MOVES("claim");
    happen(EVENT_SANDBOX_READY);
}

Test(restore, a_crash_loop_backs_off_and_its_sixth_death_ends_it) {
    begin_running(WB_SAVE_ON_CALL);
    crash_and_come_back_after(0);
    for (uint64_t rest_ms = 250; rest_ms <= 2000; rest_ms *= 2)
        crash_and_come_back_after(rest_ms);
    happen(EVENT_SANDBOX_DIED);
    cr_expect_eq(stage.record.end_reason, END_CRASHED);
    cr_expect_eq(stage.record.retained_until, stage.around.unix_ms + HOUR_MS);
}

Test(restore, crashes_are_no_loop_if_a_call_ends_or_a_minute_passes_between_them) {
    begin_running(WB_SAVE_ON_CALL);
    for (int i = 0; i < 10; i++) {
        crash_and_come_back_after(0);
        pass(MINUTE_MS);
        crash_and_come_back_after(0);
        enter(CALL_WORKS);
        leave(CALL_WORKS);
    }
}

Test(restore, a_wake_that_gets_no_sandbox_goes_back_to_sleep) {
    begin_hibernated();
    arrive(CALL_WORKS);
    MOVES("restoring; claim");
    life_unrestored(&stage.life, stage.around.steady_ms);
    MOVES("hibernated");
}

Test(restore, after_a_crash_it_tries_five_more_times_by_itself) {
    begin_running(WB_SAVE_ON_CALL);
    happen(EVENT_SANDBOX_DIED);
    MOVES("claim");
    for (int i = 0; i < 5; i++) {
        life_unrestored(&stage.life, stage.around.steady_ms);
        MOVES("");
        pass(stage.wait_ms);
        MOVES("claim");
    }
    life_unrestored(&stage.life, stage.around.steady_ms);
    MOVES("hibernated");
}

Test(restore, nothing_is_restored_while_the_store_is_down) {
    begin_hibernated();
    stage.around.store_up = false;
    arrive(CALL_WORKS);
    MOVES("turn away unavailable");
    request(REQUEST_ROLLBACK);
    MOVES("answer unavailable");
}

Test(restore, without_its_head_it_ends_and_never_starts_empty) {
    begin_hibernated();
    life_head_checked(&stage.life, true, false);
    arrive(CALL_WORKS);
    MOVES("checkpoint_lost; turn away ended");
}

Test(restore, a_call_during_a_rollback_waits_for_the_new_sandbox) {
    begin_running(WB_SAVE_ON_CALL);
    request(REQUEST_ROLLBACK);
    arrive(CALL_WORKS);
    MOVES("save rollback");
    saved(true);
    happen(EVENT_ROLLBACK);
    MOVES("claim");
    happen(EVENT_SANDBOX_READY);
    MOVES("admit");
}
