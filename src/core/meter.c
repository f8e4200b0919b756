#include "core/meter.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"

/* With a whole slice, a session rides out an outage this long: running, and then frozen. */
#define SLICE_RUNNING_MS (10 * MINUTE_MS)
#define SLICE_FROZEN_MS HOUR_MS
#define MORSELS_PER_SLICE 10
/* The part of a smaller slice, and of a cap, that is kept for being frozen. */
#define SLICE_TAIL_SHARE 3
#define CAP_TAIL_SHARE 100
/* Time to be saved in, which is not charged. */
#define GRACE_MS MINUTE_MS

typedef unsigned __int128 wide;

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over) {
    return (uint64_t)MIN((wide)value * times / over, MAX_USD);
}

struct rates rates_of(const struct wb_limits *caps, uint64_t vcpu_hour, uint64_t gib_hour) {
    uint64_t memory = scale(gib_hour, caps->of[WB_CAP_MEMORY], GIB);
    return (struct rates){ memory + scale(vcpu_hour, caps->of[WB_CAP_CPU], 1000), memory };
}

uint64_t rate_charge(uint64_t rate, uint64_t ms, uint64_t *fraction) {
    wide exact = (wide)rate * ms + *fraction;
    *fraction = (uint64_t)(exact % HOUR_MS);
    return (uint64_t)(exact / HOUR_MS);
}

uint64_t rate_cost(uint64_t rate, uint64_t ms) {
    return rate_charge(rate, ms, &(uint64_t){ 0 });
}

uint64_t rate_time(uint64_t rate, uint64_t amount) {
    if (amount == 0 || amount == NEVER || rate == 0)
        return amount ? NEVER : 0;
    return (uint64_t)MIN(howmany((wide)amount * HOUR_MS, rate), NEVER);
}

struct spend spend_since(const struct spend *now, const struct spend *before) {
    return (struct spend){ now->running - before->running, now->suspended - before->suspended,
                           now->saved - before->saved };
}

static uint64_t less_tail(const struct meter *meter, uint64_t ceiling, uint64_t longest_tail) {
    return ceiling - MIN(rate_cost(meter->rates.frozen, SLICE_FROZEN_MS), longest_tail);
}

uint64_t meter_slice_stop(const struct meter *meter) {
    const struct slice *slice = &meter->slice;
    return slice->binds ? less_tail(meter, slice->to, (slice->to - slice->from) / SLICE_TAIL_SHARE)
                        : NEVER;
}

uint64_t meter_cap_stop(const struct meter *meter, uint64_t cap) {
    return cap ? less_tail(meter, cap, cap / CAP_TAIL_SHARE) : NEVER;
}

uint64_t meter_stop(const struct meter *meter, uint64_t cap) {
    return MIN(meter_slice_stop(meter), meter_cap_stop(meter, cap));
}

static uint64_t ceiling_of(const struct meter *meter, uint64_t cap) {
    return MIN(meter->slice.binds ? meter->slice.to : NEVER, cap ? cap : NEVER);
}

static uint64_t left_until(const struct meter *meter, uint64_t total) {
    return clock_until(spend_total(&meter->spent), total);
}

/* Returns for how much of that time the money lasted. */
static uint64_t burn(struct meter *meter, uint64_t *account, uint64_t rate, uint64_t ms,
                     uint64_t until) {
    uint64_t left = left_until(meter, until), paid_ms = MIN(ms, rate_time(rate, left));
    uint64_t amount = rate_charge(rate, paid_ms, &meter->fraction);
    *account += MIN(amount, left);
    return paid_ms;
}

void meter_run(struct meter *meter, uint64_t cap, uint64_t ms) {
    const struct rates *rates = &meter->rates;
    if (meter->gear == GEAR_OFF)
        return;
    if (meter->gear == GEAR_RUNNING)
        ms -= burn(meter, &meter->spent.running, rates->running, ms, meter_stop(meter, cap));
    ms = burn(meter, &meter->spent.suspended, rates->frozen, ms, ceiling_of(meter, cap));
    meter->spent.saved += rate_cost(rates->running - rates->frozen, ms);
}

uint64_t meter_time_to(const struct meter *meter, uint64_t total) {
    const uint64_t rates[] = {
        [GEAR_FROZEN] = meter->rates.frozen, [GEAR_RUNNING] = meter->rates.running
    };
    return rate_time(rates[meter->gear], left_until(meter, total));
}

struct runway meter_runway(const struct meter *meter, uint64_t cap, bool frozen) {
    uint64_t to_run = frozen ? 0 : left_until(meter, meter_stop(meter, cap));
    uint64_t running_ms = rate_time(meter->rates.running, to_run);
    uint64_t frozen_ms =
        meter->rates.frozen == 0
            ? NEVER
            : rate_time(meter->rates.frozen,
                        clock_until(to_run, left_until(meter, ceiling_of(meter, cap))));
    return (struct runway){ running_ms, clock_after(clock_after(running_ms, frozen_ms), GRACE_MS) };
}

uint64_t meter_appetite(const struct meter *meter) {
    return MORSELS_PER_SLICE + rate_cost(meter->rates.running, SLICE_RUNNING_MS) +
           rate_cost(meter->rates.frozen, SLICE_FROZEN_MS);
}

uint64_t meter_morsel(const struct meter *meter) {
    return meter_appetite(meter) / MORSELS_PER_SLICE;
}
