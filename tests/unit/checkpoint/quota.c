/* Each tenant's stored bytes, and its `max_storage`. */
#include <string.h>

#include "unit/checkpoint/rig.h"

TestSuite(quota, .init = rig_begin, .fini = rig_end);

static uint64_t bytes_of(const char *tenant) {
    return strtoull(ask("hget wb:1:usage:tenants %s", tenant), NULL, 10);
}

static void expect_refused(const struct saving *parent) {
    const struct wb_error *error = &try_save(parent)->error;
    cr_assert(error->code == WB_STORE_FULL && strstr(error->message, "max_storage of tenant acme"),
              "%s", error->message);
}

Test(quota, the_bytes_of_the_tenants_add_up_to_those_of_the_store) {
    put_noise("tmp/large", 1, MIB);
    struct saving *first = must_save(NULL);
    rig.tenant = "other";
    put_noise("tmp/large", 1, 2 * MIB);
    must_save(NULL);
    uint64_t others = bytes_of("other");
    cr_assert(others > 2 * MIB && bytes_of("acme") + others == used_bytes());

    let_go(first);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).bytes == others);
    cr_assert(bytes_of("acme") == 0 && bytes_of("other") == others);
}

Test(quota, a_tenant_at_its_quota_is_refused_alone) {
    rig.quota_bytes = 2 * MIB;
    put_noise("tmp/large", 1, 3 * MIB);
    expect_refused(NULL);
    cr_assert_leq(bytes_of("acme"), 2 * MIB);
    rig.tenant = "other";
    put_noise("tmp/large", 2, MIB);
    must_save(NULL);
}

static void put_small_files(unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("workspace/%03u", i);
        put_noise(path, i, 8 * KIB);
    }
}

Test(quota, a_tenant_far_past_a_lowered_quota_can_remove_files_until_it_fits) {
    put_noise("tmp/large", 1, 4 * MIB);
    put_small_files(4);
    struct saving *full = must_save(NULL);
    rig.quota_bytes = MIB;
    put_text("workspace/new", "new");
    expect_refused(full);

    PUT(REMOVED, "tmp/large");
    struct saving *smaller = must_save(full);
    let_go(full);
    RUN_UNTIL(checkpoints_usage(rig.checkpoints).bytes < MIB / 2);
    put_text("workspace/new", "new");
    must_save(smaller);
}

Test(quota, removing_files_overdraws_a_quota_by_a_bounded_amount) {
    put_small_files(200);
    struct saving *saved = must_save(NULL);
    rig.quota_bytes = bytes_of("acme");
    unsigned removed = 0;
    for (; saved->error.code == WB_OK; removed++) { /* every earlier tree stays held */
        cr_assert_lt(removed, 200, "it is never refused");
        AUTO_FREE char *path = xasprintf("workspace/%03u", removed);
        PUT(REMOVED, path);
        saved = try_save(saved);
    }
    cr_assert_gt(removed, 4);
    cr_assert_leq(bytes_of("acme"), rig.quota_bytes + MIB);
}
