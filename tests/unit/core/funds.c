#include "core/funds.h"

#include "stage.h"

#define BUDGET (100 * USD)

/* It has been refused before, and has nothing left. */
static void begin_dry(void) {
    begin_running(WB_SAVE_ON_CALL);
    stage.around.budgeted = true;
    stage.record.meter = (struct meter){ .rates = { USD, USD / 4 }, .slice.binds = true };
}

static void ask_and_hear(enum verdict verdict, uint64_t amount) {
    pass(SECOND_MS);
    stage.record.version++;
    cr_assert_eq(funds_post(&stage.life, &stage.record, &stage.around).kind, ASK_RENEW);
    funds_answered(&stage.life, &stage.record, &stage.around, stage.record.version, verdict,
                   (struct slice){ true, 0, amount });
}

Test(funds, a_dry_session_waits_a_little_for_what_others_hold_and_then_gives_up) {
    begin_dry();
    for (int i = 0; i < 4; i++) {
        ask_and_hear(VERDICT_SCARCE, 0);
        cr_assert_not(stage.life.funds.broke);
    }
    ask_and_hear(VERDICT_SCARCE, 0);
    cr_assert(stage.life.funds.broke);
    ask_and_hear(VERDICT_GRANTED, USD);
    cr_assert_not(stage.life.funds.broke);
}

Test(funds, it_gives_up_at_once_on_an_exhausted_budget) {
    begin_dry();
    ask_and_hear(VERDICT_EXHAUSTED, 0);
    cr_assert(stage.life.funds.broke);
}

Test(funds, slices_are_recalled_once_they_crowd_out_the_rest_and_only_once) {
    struct purse purse = { 0 };
    struct standing standing = { .spent = 10 * USD, .reserved = 30 * USD, .holders = 19 };
    cr_assert_not(recall_is_due(funds_judge(&purse, &standing, BUDGET, 2 * USD)));
    standing.spent = 62 * USD;
    cr_assert_eq(funds_judge(&purse, &standing, BUDGET, 0).most, 38 * USD / 2 / 20);
    cr_assert_not(recall_is_due(funds_judge(&purse, &standing, BUDGET, 0)));
}
