#include "agent/lease.h"

#include <unistd.h>

#include "agent/poller.h"
#include "agent/workload.h"
#include "base/clock.h"

static bool claimed, frozen;
static uint64_t freeze_at_ms, end_at_ms;

static void freeze_if_due(uint64_t now_ms) {
    if (frozen == (now_ms >= freeze_at_ms))
        return;
    frozen = !frozen;
    workload_freeze(frozen);
}

void lease_apply(const struct lease *lease) {
    uint64_t now_ms = clock_steady_ms();
    claimed |= lease->claimed;
    freeze_at_ms = clock_after(now_ms, lease->freeze_in_ms);
    end_at_ms = clock_after(now_ms, lease->end_in_ms);
    freeze_if_due(now_ms);
}

bool lease_is_claimed(void) {
    return claimed;
}

int lease_check_thawed(struct wb_error *err) {
    return frozen ? wb_fail(err, WB_CONFLICT, "the workload is frozen") : 0;
}

void lease_watch(void) {
    poller_wake_at(end_at_ms);
    poller_wake_at(frozen ? workload_patrol(clock_steady_ms()) : freeze_at_ms);
}

void lease_advance(void) {
    uint64_t now_ms = clock_steady_ms();
    if (now_ms >= end_at_ms)
        lease_end();
    freeze_if_due(now_ms);
}

void lease_end(void) {
    if (getpid() != 1) /* otherwise the kernel does it when the agent exits */
        workload_kill();
    _exit(0);
}
