#include "world.h"

#include "base/text.h"

struct world world;

void world_begin(size_t capacity, size_t target_of_a) {
    memset(&world, 0, sizeof world);
    world.now = 1000000;
    world.fleet.queue_limit = 2;
    for (size_t i = 0; i < 3; i++) {
        world.sites[i / 2].capacity = capacity;
        world.pools[i] = (struct fleet_pool){ .site = &world.sites[i / 2], .max_starting = 2 };
        fleet_add_pool(&world.fleet, &world.pools[i]);
    }
    world.pools[0].target = target_of_a;
}

void claim(const char *pools, uint64_t wait_ms) {
    struct fleet_claim *made = &world.claims[world.claim_count++];
    made->give_up_at = world.now + wait_ms;
    for (; *pools; pools++)
        made->choices[made->choice_count++] = &world.pools[*pools - 'A'];
    fleet_claim(&world.fleet, made);
}

void ready(size_t member) {
    fleet_ready(&world.fleet, &world.members[member]);
}

void fail(size_t member) {
    struct wb_error why = { .code = WB_SYSTEM, .message = "broken" };
    fleet_failed(&world.members[member], &why, world.now);
    stop(member);
}

void stop(size_t member) {
    fleet_terminating(&world.fleet, &world.members[member]);
}

void gone(size_t member) {
    fleet_gone(&world.members[member]);
    world.gone[member] = true;
}

static long settle(const struct fleet_claim *settled) {
    long index = settled - world.claims;
    if (world.settled[index])
        cr_assert_fail("claim %ld was answered twice", index);
    world.settled[index] = true;
    return index;
}

static void carry_out(const struct order *order, struct buffer *trace) {
    if (order->type == ORDER_START) {
        fleet_started(&world.fleet, &world.members[world.member_count++], order->pool,
                      order->claim);
        buffer_printf(trace, "start %c", (char)('A' + (order->pool - world.pools)));
    } else if (order->type == ORDER_STOP) {
        fleet_terminating(&world.fleet, order->member);
        buffer_printf(trace, "stop %ld", order->member - world.members);
    } else if (order->type == ORDER_GRANT) {
        buffer_printf(trace, "grant %ld to %ld %s", order->member - world.members,
                      settle(order->claim), order->claim->waited ? "cold" : "warm");
    } else {
        buffer_printf(trace, "refuse %ld %s", settle(order->claim),
                      order->error.code == WB_CAPACITY ? "full" : "failed");
    }
}

const char *plan(void) {
    AUTO_BUFFER struct buffer trace = { 0 };
    struct order order;
    while ((order = fleet_next(&world.fleet, world.now)).type != ORDER_NONE) {
        buffer_puts(&trace, trace.size ? "; " : "");
        carry_out(&order, &trace);
    }
    world.wake_at = order.wake_at;
    TEXT_COPY(world.trace, buffer_text(&trace));
    return world.trace;
}
