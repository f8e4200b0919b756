#include "agent/hold.h"

#include <unistd.h>

#include "agent/poller.h"
#include "agent/workload.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"

#define PATIENCE_S 60
#define SETTLE_S 20
/* The kernel announces a frozen cgroup at most every 10 ms, but most freeze much sooner. */
#define EAGER_US 500
#define GLANCE_US 20

static bool taken, on, exempted;
static uint64_t begun_us, renewed_ms, held_us;
static int gate_ends[2] = { -1, -1 };

int hold_check_free(struct wb_error *err) {
    return taken ? wb_fail(err, WB_CONFLICT, "the volume is already being read or laid") : 0;
}

void hold_begin_gently(void) {
    taken = true;
    hold_renew();
}

void hold_begin(void) {
    hold_begin_gently();
    on = true;
    begun_us = clock_steady_us();
    workload_pause(true);
}

void hold_end(void) {
    taken = false;
    if (!on)
        return;
    workload_pause(false);
    fd_release(&gate_ends[0]);
    fd_release(&gate_ends[1]);
    held_us += clock_steady_us() - begun_us;
    on = false;
}

bool hold_is_on(void) {
    return on;
}

int hold_wait(struct wb_error *err) {
    uint64_t waited_us = clock_steady_us() - begun_us;
    if (waited_us / 1000 > SETTLE_S * SECOND_MS)
        return wb_fail(err, WB_UNAVAILABLE, "the workload did not stop within %d s", SETTLE_S);
    if (waited_us < EAGER_US)
        (void)usleep(GLANCE_US);
    poller_wake_at(clock_steady_ms() + (waited_us >= EAGER_US));
    return 0;
}

int hold_settle(struct wb_error *err) {
    return workload_is_still() ? 1 : hold_wait(err);
}

void hold_renew(void) {
    renewed_ms = clock_steady_ms();
}

int hold_check_patience(struct wb_error *err) {
    uint64_t deadline_ms = renewed_ms + PATIENCE_S * SECOND_MS;
    if (clock_steady_ms() >= deadline_ms)
        return wb_fail(err, WB_UNAVAILABLE, "the daemon kept the workload waiting for %d s",
                       PATIENCE_S);
    poller_wake_at(deadline_ms);
    return 0;
}

int hold_gate(int *gate) {
    bool shut = on && !exempted;
    if (shut && gate_ends[0] < 0 && pipe(gate_ends) < 0)
        return -1;
    *gate = shut ? gate_ends[0] : -1;
    return 0;
}

void hold_exempt(bool exempt) {
    exempted = exempt;
}

uint64_t hold_free_ms(void) {
    return ((on ? begun_us : clock_steady_us()) - held_us) / 1000;
}
