/* Pools A and B share the first site, and C has the second. */
#include "base/clock.h"
#include "world.h"

static void begin_with_a_ready(void) {
    world_begin(10, 1);
    plan();
    ready(0);
}

static void fail_to_build(size_t pool) {
    fleet_unbuilt(&world.pools[pool], &(struct wb_error){ .code = WB_NOT_FOUND });
}

Test(failover, a_provider_that_is_down_is_the_last_resort_and_is_not_refilled) {
    begin_with_a_ready();
    fleet_site_down(&world.fleet, &world.sites[0]);
    claim("AC", 0);
    ORDERS("start C");
    claim("A", 0);
    ORDERS("grant 0 to 1 warm");
    world.now += 60000;
    ORDERS("");
    fleet_site_up(&world.fleet, &world.sites[0]);
    ORDERS("start A");
}

Test(failover, a_claim_does_not_wait_for_a_start_at_a_provider_that_went_down) {
    world_begin(10, 0);
    claim("AC", 0);
    claim("A", 0);
    ORDERS("start A; start A");
    fleet_site_down(&world.fleet, &world.sites[0]);
    ORDERS("start C; stop 0");
    ready(2);
    ORDERS("grant 2 to 0 cold");
}

Test(failover, a_degraded_pool_with_no_target_is_probed_and_wins_its_claims_back) {
    world_begin(10, 0);
    world.pools[0].probes = true;
    claim("AC", 0);
    ORDERS("start A");
    fail(0);
    gone(0);
    ORDERS("start C");
    world.now = world.wake_at;
    ORDERS("start A");
    ready(2);
    ORDERS("stop 2");
    claim("AC", 0);
    ORDERS("start A");
}

Test(failover, a_claim_waits_a_little_for_the_image_of_its_first_choice) {
    world_begin(10, 0);
    fleet_building(&world.pools[0], world.now);
    claim("AC", 60000);
    ORDERS("");
    cr_expect_eq(world.wake_at, world.now + 5000);
    world.now = world.wake_at;
    ORDERS("start C");
}

Test(failover, a_claim_waits_for_an_only_image_however_short_its_wait_but_not_for_ever) {
    world_begin(10, 1);
    fleet_building(&world.pools[0], world.now);
    claim("A", 0);
    claim("A", 0);
    world.claims[0].image_by = world.now + 20000;
    world.claims[1].image_by = world.now + 90000;
    ORDERS("");
    world.now += 20000;
    ORDERS("refuse 0 failed");
    world.pools[0].image = IMAGE_AT_HAND;
    ORDERS("start A; start A");
}

Test(failover, an_image_that_failed_sends_claims_on_or_refuses_them_at_once) {
    world_begin(10, 1);
    fleet_building(&world.pools[0], world.now);
    claim("AC", 60000);
    claim("A", 60000);
    ORDERS("");
    fail_to_build(0);
    ORDERS("start C; refuse 1 failed");
}
