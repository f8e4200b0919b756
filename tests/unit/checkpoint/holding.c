/* Collection, and what it must leave alone. Every test also ends with an empty Redis. */
#include "unit/checkpoint/rig.h"

#define SIZE (4 * MIB)

TestSuite(holding, .init = rig_begin, .fini = rig_end);

static struct saving *save_noise(unsigned seed) {
    put_noise("tmp/file", seed, SIZE);
    return must_save(NULL);
}

/* Stops short of the end, once some of it is held. */
static struct saving *save_most(struct buffer *rest, unsigned seed, long holds_then) {
    put_noise("tmp/file", seed, SIZE);
    *rest = take_changes();
    struct saving *saving = save_begin(NULL);
    save_feed(saving, rest->data, 3 * MIB);
    buffer_consume(rest, 3 * MIB);
    wait_for_holds(holds_then);
    return saving;
}

static struct saving *save_rest(struct saving *saving, const struct buffer *rest) {
    save_feed(saving, rest->data, rest->size);
    return save_finish(saving);
}

Test(holding, a_tree_stays_until_its_last_reference_is_dropped) {
    struct saving *saved = save_noise(1);
    cr_assert(keep(saved, true) && keep(saved, true));
    let_go(saved);
    keep(saved, false);
    wait_for_holds(0);
    collect_all();
    expect_noise(saved, "/tmp/file", 1, SIZE);

    keep(saved, false);
    checkpoints_collect(rig.checkpoints);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).bytes == 0);
    cr_expect(!keep(saved, true));
    keep(saved, false);
}

Test(holding, collecting_an_old_tree_leaves_what_a_newer_one_shares) {
    struct saving *old = save_noise(1);
    put_noise("tmp/other", 2, MIB);
    struct saving *both = must_save(old);
    PUT(REMOVED, "tmp/file");
    struct saving *new = must_save(both);
    let_go(old);
    let_go(both);
    wait_for_holds(1);
    collect_all();
    cr_expect_lt(used_bytes(), MIB + 32 * KIB);
    expect_noise(new, "/tmp/other", 2, MIB);
}

Test(holding, a_save_keeps_what_it_found_stored_when_its_owner_lets_go) {
    struct saving *owner = save_noise(1);
    AUTO_BUFFER struct buffer rest = { 0 };
    struct saving *saving = save_most(&rest, 1, 2);
    let_go(owner);
    wait_for_holds(1);
    collect_all();
    expect_noise(save_rest(saving, &rest), "/tmp/file", 1, SIZE);
}

Test(holding, a_download_keeps_its_tree_when_the_owner_lets_go) {
    struct saving *owner = save_noise(1);
    struct reading *reading = read_begin(owner, CHECKPOINT_GET, "/tmp/file");
    checkpoint_read_pause(reading->read, true);
    wait_for_holds(2);
    let_go(owner);
    wait_for_holds(1);
    collect_all();
    cr_expect_eq(reading->output.size, 0);
    cr_expect_eq(read_finish(reading)->error.code, WB_OK);
    cr_expect_eq(reading->output.size, SIZE);
}

Test(holding, a_save_whose_hold_has_lapsed_fails_and_can_be_repeated) {
    AUTO_BUFFER struct buffer rest = { 0 };
    struct saving *saving = save_most(&rest, 1, 1);
    ask("del %s", ask("keys 'wb:1:lease:*'"));
    collect_all();
    cr_expect_eq(used_bytes(), 0);
    cr_expect_eq(save_rest(saving, &rest)->error.code, WB_UNAVAILABLE, "%s", saving->error.message);
    expect_noise(save_noise(1), "/tmp/file", 1, SIZE);
}

Test(holding, a_lease_is_renewed_while_its_save_lives) {
    put_text("tmp/a", "a");
    must_save(NULL);
    AUTO_FREE char *lease = xstrdup(ask("keys 'wb:1:lease:*'"));
    cr_expect_gt(strtol(ask("pttl %s", lease), NULL, 10), 0, "a dead daemon's lease runs out");
    ask("persist %s", lease);
    RUN_UNTIL(!text_equal(ask("pttl %s", lease), "-1"));
    cr_expect_gt(strtol(ask("pttl %s", lease), NULL, 10), 0);
}

Test(holding, an_abandoned_save_leaves_nothing) {
    AUTO_BUFFER struct buffer rest = { 0 };
    let_go(save_most(&rest, 1, 1));
    wait_for_holds(0);
    collect_all();
    cr_expect_eq(used_bytes(), 0);
}

Test(holding, saves_past_the_limit_wait_for_their_turn) {
    struct saving *stalled[32];
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        stalled[i] = save_begin(NULL);
    let_go(save_begin(NULL));
    put_text("tmp/a", "a");
    AUTO_BUFFER struct buffer stream = take_changes();
    struct saving *late = save_begin(NULL);
    cr_expect(!checkpoint_save_write(late->save, stream.data, stream.size));
    let_go(stalled[0]);
    cr_expect_str_eq(show(save_finish(late), CHECKPOINT_GET, "/tmp/a"), "a");
}

Test(holding, stalled_downloads_are_limited_and_hold_up_no_save_or_restore) {
    put_noise("tmp/file", 1, MIB);
    struct saving *saved = must_save(NULL);
    struct reading *stalled = NULL;
    for (int i = 0; i < 32; i++) {
        stalled = read_begin(saved, CHECKPOINT_GET, "/tmp/file");
        checkpoint_read_pause(stalled->read, true);
    }
    cr_expect_eq(read_finish(read_begin(saved, CHECKPOINT_LIST, "/tmp"))->error.code, WB_THROTTLED);
    put_text("tmp/more", "x");
    cr_expect_eq(read_finish(read_begin(must_save(saved), CHECKPOINT_VOLUME, NULL))->error.code,
                 WB_OK);
    cr_expect_eq(read_finish(stalled)->output.size, MIB);
    expect_noise(saved, "/tmp/file", 1, MIB);
}
