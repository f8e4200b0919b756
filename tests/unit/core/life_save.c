#include "stage.h"

static bool ask_save(void) {
    return life_ask_save(&stage.life, &stage.record, stage.record.generation);
}

/* The call keeps it from being sampled or frozen. */
static void begin_working(enum wb_save_when when) {
    begin_running(when);
    enter(CALL_WORKS);
}

Test(save, those_who_ask_during_a_save_share_the_next) {
    begin_working(WB_SAVE_ON_CALL);
    cr_assert(ask_save());
    MOVES("save changes");
    cr_assert(ask_save() && ask_save());
    MOVES("");
    saved(true);
    MOVES("save changes");
    saved(true);
    MOVES("");
}

Test(save, a_later_sandbox_cannot_save_what_an_earlier_one_did) {
    begin_working(WB_SAVE_ON_CALL);
    happen(EVENT_SANDBOX_DIED);
    cr_expect_not(ask_save());
    MOVES("claim");
    happen(EVENT_SANDBOX_READY);
    cr_expect_not(life_ask_save(&stage.life, &stage.record, 1));
    cr_expect(life_ask_save(&stage.life, &stage.record, 2));
}

Test(save, background_work_is_saved_every_two_seconds_or_a_fifth_of_the_time) {
    begin_working(WB_SAVE_ON_CALL);
    pass(2 * SECOND_MS);
    MOVES("save changes");
    saved(true);
    MOVES("");
    cr_assert_eq(stage.wait_ms, 2 * SECOND_MS);
    pass(stage.wait_ms);
    MOVES("save changes");
    pass(3 * SECOND_MS);
    saved(true);
    MOVES("");
    cr_assert_eq(stage.wait_ms, 12 * SECOND_MS);
}

Test(save, a_failed_one_is_tried_again_after_a_second_doubling_up_to_thirty) {
    static const uint64_t seconds[] = { 1, 2, 4, 8, 16, 30, 30 };
    begin_working(WB_SAVE_WHEN_IDLE);
    cr_assert(ask_save());
    for (size_t i = 0; i < sizeof seconds / sizeof *seconds; i++) {
        MOVES("save changes");
        saved(false);
        MOVES("");
        cr_assert_eq(stage.wait_ms, seconds[i] * SECOND_MS);
        pass(stage.wait_ms);
    }
}

Test(save, those_that_calls_ask_for_do_not_hurry_the_backoff) {
    begin_working(WB_SAVE_ON_CALL);
    for (int i = 0; i < 10; i++) {
        cr_assert(ask_save());
        MOVES("save changes");
        saved(false);
    }
    MOVES("");
    cr_expect_eq(stage.wait_ms, SECOND_MS);
}

Test(save, near_its_end_one_that_saves_when_idle_saves_on_each_call) {
    begin_working(WB_SAVE_WHEN_IDLE);
    cr_assert_not(life_saves_on_call(&stage.record));
    pass(LIFETIME_MS - SECOND_MS);
    MOVES("warn; save changes");
    cr_assert(life_saves_on_call(&stage.record));
    saved(true);
    MOVES("");
    cr_assert_eq(stage.wait_ms, SECOND_MS - 250, "the last save starts just before the end");
    pass(stage.wait_ms);
    MOVES("save changes");
}

Test(save, a_frozen_session_is_saved_anew_if_the_store_loses_its_head) {
    begin_running(WB_SAVE_WHEN_IDLE);
    request(REQUEST_SUSPEND);
    MOVES("freeze; save changes");
    saved(true);
    MOVES("suspended; answer");
    life_head_checked(&stage.life, true, false);
    MOVES("save changes");
}

Test(save, a_checkpoint_waits_for_the_save_in_flight_and_wakes_nothing) {
    begin_hibernated();
    request(REQUEST_CHECKPOINT);
    MOVES("save checkpoint");
    saved(true);
    MOVES("");
    cr_assert_eq(stage.life.request, REQUEST_NONE);

    begin_working(WB_SAVE_ON_CALL);
    cr_assert(ask_save());
    MOVES("save changes");
    request(REQUEST_CHECKPOINT);
    MOVES("");
    saved(true);
    MOVES("save checkpoint");
}
