/* Carries out the fleet's orders, with a provider that can fail and be slow. */
#include "sim.h"

static uint64_t provider_delay(void) {
    return strikes(FAULT_SLOW_PROVIDER) ? between(200, 8 * SECOND_MS) : between(1, 30);
}

static bool is_stopped(const struct member *member) {
    return member->stock.state == MEMBER_TERMINATING;
}

static struct member *member_new(struct sandbox *sandbox) {
    struct member *member = sandbox->member = MAKE(struct member);
    member->sandbox = sandbox;
    member->link.far_end_lives = &sandbox->alive;
    return member;
}

struct member *member_adopt(struct sandbox *sandbox) {
    struct member *member = member_new(sandbox);
    fleet_adopted(&member->stock, &engine.site);
    return member;
}

static void destroy(void *data) {
    struct member *member = data;
    if (member->creating || strikes(FAULT_DESTROY_FAILS)) {
        daemon_after(between(100, SECOND_MS), destroy, member);
        return;
    }
    sandbox_destroy(member->sandbox);
    fleet_gone(&member->stock);
}

void member_stop(struct member *member) {
    note("sandbox %d is stopped", member->sandbox->number);
    if (member->session)
        member->session->member = NULL;
    member->session = NULL;
    fleet_terminating(&engine.fleet, &member->stock);
    line_cut(&member->link);
    daemon_after(provider_delay(), destroy, member);
}

void member_lost(void *data) {
    struct member *member = data;
    struct session *session = member->session;
    if (is_stopped(member))
        return;
    if (!session) {
        fleet_failed(&member->stock, &(struct wb_error){ .code = WB_GONE }, now.steady);
        member_stop(member);
    } else if (!session_has_sandbox(&session->record) && !(member->laying && session->served)) {
        member_stop(member);
        restore_claim(session);
    } else if (!session->served) {
        session_apply(session, EVENT_START_FAILED);
    } else {
        session_apply(session, EVENT_SANDBOX_DIED);
    }
}

static void on_created(void *data) {
    struct member *member = data;
    member->creating = false;
    if (is_stopped(member))
        return;
    member->link.open = !strikes(FAULT_CREATE_FAILS);
    if (member->link.open)
        fleet_ready(&engine.fleet, &member->stock);
    else
        member_lost(member);
}

static void create(struct fleet_claim *claim) {
    struct member *member = member_new(sandbox_create());
    member->creating = true;
    fleet_started(&engine.fleet, &member->stock, &engine.pool, claim);
    daemon_after(provider_delay(), on_created, member);
}

/* Every step ends with members_plan. */
static void wake(void *data) {
    (void)data;
}

bool members_plan(void) {
    struct order order = fleet_next(&engine.fleet, now.steady);
    reached.orders[order.type]++;
    switch (order.type) {
    case ORDER_START:
        create(order.claim);
        return true;
    case ORDER_STOP:
        member_stop(CONTAINER_OF(order.member, struct member, stock));
        return true;
    case ORDER_GRANT:
        restore_granted(CONTAINER_OF(order.claim, struct session, claim),
                        CONTAINER_OF(order.member, struct member, stock));
        return true;
    case ORDER_REFUSE:
        restore_fail(CONTAINER_OF(order.claim, struct session, claim));
        return true;
    default:
        if (order.wake_at != engine.wake_at)
            daemon_after(clock_until(now.steady, order.wake_at), wake, NULL);
        engine.wake_at = order.wake_at;
        return false;
    }
}
