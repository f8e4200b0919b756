#include "core/funds.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "core/life_private.h"

#define RETRY_MS SECOND_MS
/* One that is dry waits this long, this often, for others to give back what they hold. */
#define RECALL_MS 250
#define RECALLS_AWAITED 4
/* books.lua grants slices that add up to this much of a budget, however little of it is left. */
#define LAST_SLICES_SHARE 25

static uint64_t cap_of(const struct session_record *record) {
    return record->limits.of[WB_CAP_COST];
}

static uint64_t total_of(const struct session_record *record) {
    return spend_total(&record->meter.spent);
}

void funds_read(struct life *life, struct session_record *record,
                const struct surroundings *around) {
    struct meter *meter = &record->meter;
    meter_run(meter, cap_of(record), around->steady_ms - life->funds.metered_at);
    life->funds.metered_at = around->steady_ms;
    meter->read_at = around->unix_ms;
    meter->gear = !session_has_sandbox(record) ? GEAR_OFF
                  : life->frozen               ? GEAR_FROZEN
                                               : GEAR_RUNNING;
    if (total_of(record) >= meter_stop(meter, cap_of(record)))
        life->has_baseline = false; /* the agent has frozen it, which is no sign that it is idle */
}

static struct meter meter_at(const struct session_record *record, uint64_t unix_ms) {
    struct meter meter = record->meter;
    meter_run(&meter, cap_of(record), clock_until(meter.read_at, MIN(unix_ms, record->expires_at)));
    return meter;
}

uint64_t funds_cost_at(const struct session_record *record, uint64_t unix_ms) {
    struct meter meter = meter_at(record, unix_ms);
    return spend_total(&meter.spent);
}

/* Nothing says when a host went down, so the time before a reboot is not charged. */
void funds_adopt(struct life *life, struct session_record *record,
                 const struct surroundings *around) {
    if (clock_until(record->meter.read_at, around->unix_ms) <= around->steady_ms)
        record->meter = meter_at(record, around->unix_ms);
    life->funds = (struct funds){ .metered_at = around->steady_ms, .posted_at = around->steady_ms };
    funds_read(life, record, around);
}

struct runway funds_runway(const struct life *life, const struct session_record *record,
                           uint64_t steady_ms) {
    struct meter meter = record->meter;
    meter_run(&meter, cap_of(record), steady_ms - life->funds.metered_at);
    return meter_runway(&meter, cap_of(record), life->frozen);
}

bool funds_are_dry(const struct session_record *record) {
    return total_of(record) >= meter_slice_stop(&record->meter);
}

bool funds_are_capped(const struct session_record *record) {
    return total_of(record) >= meter_cap_stop(&record->meter, cap_of(record));
}

bool funds_allow_claim(const struct session_record *record, const struct surroundings *around) {
    return record->meter.slice.binds ? !funds_are_dry(record) : !around->budgeted;
}

bool funds_are_needed(const struct life *life, const struct session_record *record) {
    return record->state == STATE_HIBERNATED ? life->waiting > 0 : record->state != STATE_ENDED;
}

bool funds_should_ask(const struct life *life, const struct session_record *record,
                      const struct surroundings *around) {
    const struct funds *funds = &life->funds;
    bool binds = record->meter.slice.binds;
    return funds_are_needed(life, record) && !funds->asked_in &&
           around->steady_ms >= funds->retry_at &&
           (binds != around->budgeted || (binds && total_of(record) >= funds->ask_at));
}

struct ask funds_post(struct life *life, struct session_record *record,
                      const struct surroundings *around) {
    struct funds *funds = &life->funds;
    struct meter *meter = &record->meter;
    funds_read(life, record, around);
    funds->posted_at = around->steady_ms;
    funds->posted_running = meter->gear == GEAR_RUNNING;
    if (!funds_are_needed(life, record)) {
        *funds = (struct funds){ .metered_at = funds->metered_at };
        meter->slice = (struct slice){ 0 };
        return (struct ask){ .kind = ASK_RELEASE };
    }
    if (!funds_should_ask(life, record, around))
        return (struct ask){ .kind = ASK_KEEP };
    funds->asked_in = record->version;
    return (struct ask){ ASK_RENEW, meter_appetite(meter), meter_morsel(meter) };
}

static void trim(struct life *life, struct session_record *record, uint64_t most) {
    struct slice *slice = &record->meter.slice;
    uint64_t total = total_of(record);
    if (!slice->binds || clock_until(total, slice->to) <= most)
        return;
    *slice = (struct slice){ true, total, total + most };
    life->funds.lease_is_stale = true;
    life->funds.ask_at = life->funds.retry_at = 0;
}

/* Once a budget is exhausted, it spends what it has, and then asks once more. */
static void take_verdict(struct funds *funds, const struct session_record *record,
                         enum verdict verdict, uint64_t now) {
    uint64_t stop = meter_slice_stop(&record->meter);
    bool is_dry = funds_are_dry(record), is_scarce = verdict == VERDICT_SCARCE;
    funds->dry_refusals = is_scarce && is_dry ? funds->dry_refusals + 1 : 0;
    funds->broke = verdict == VERDICT_EXHAUSTED ? is_dry || record->state != STATE_RUNNING
                                                : funds->dry_refusals > RECALLS_AWAITED;
    funds->ask_at = verdict == VERDICT_GRANTED ? stop - (stop - record->meter.slice.from) / 2
                    : is_scarce                ? 0
                                               : stop;
    funds->retry_at = funds->broke ? now + RETRY_MS
                      : is_scarce  ? now + (is_dry ? RECALL_MS : RETRY_MS)
                                   : 0;
}

void funds_answered(struct life *life, struct session_record *record,
                    const struct surroundings *around, uint64_t version, enum verdict verdict,
                    struct slice slice) {
    struct funds *funds = &life->funds;
    if (version != funds->asked_in)
        return;
    funds_read(life, record, around);
    funds->asked_in = 0;
    if (verdict == VERDICT_NONE) {
        funds->retry_at = around->steady_ms + RETRY_MS;
        return;
    }
    record->meter.slice = slice;
    funds->lease_is_stale = true;
    take_verdict(funds, record, verdict, around->steady_ms);
    if (funds->recalled)
        funds_recall(life, record, around, (struct recall){ funds->recalled_to, true });
}

/* With no more than this for each holder, half of what is unspent is free. */
static uint64_t fair_share(const struct standing *standing, uint64_t budget_usd) {
    uint64_t unspent = clock_until(standing->spent, budget_usd);
    uint64_t last = standing->reserved > unspent ? 0 : budget_usd / LAST_SLICES_SHARE;
    return MAX(unspent / 2 / (standing->holders + 1), last / MAX(standing->holders, 1));
}

/* Slow spenders sit on slices from when there was plenty. They are left alone until three quarters
 * of what is unspent is reserved, so a budget sees few recalls however many hold it. */
struct recall funds_judge(struct purse *purse, const struct standing *standing, uint64_t budget_usd,
                          uint64_t granted) {
    uint64_t share = fair_share(standing, budget_usd);
    bool is_tight = standing->reserved > clock_until(standing->spent, budget_usd) / 4 * 3;
    purse->largest = MAX(purse->largest, granted);
    struct recall recall = { share, standing->exhausted && !purse->standing.exhausted };
    purse->standing = *standing;
    if (!recall.anyway && !(is_tight && purse->largest > share + share / 8))
        return NO_RECALL;
    purse->largest = MIN(purse->largest, share);
    return recall;
}

void funds_recall(struct life *life, struct session_record *record,
                  const struct surroundings *around, struct recall recall) {
    struct funds *funds = &life->funds;
    if (funds->asked_in) { /* it follows the answer, which may be to an older budget */
        funds->recalled_to = MIN(recall.most, funds->recalled ? funds->recalled_to : NEVER);
        funds->recalled = true;
        return;
    }
    funds->recalled = false;
    funds_read(life, record, around);
    if (around->attached || !session_has_sandbox(record))
        trim(life, record, recall.most);
    if (recall.anyway)
        funds->ask_at = funds->retry_at = 0;
}

void funds_set_cap(struct life *life, struct session_record *record,
                   const struct surroundings *around, uint64_t cap) {
    funds_read(life, record, around);
    record->limits.of[WB_CAP_COST] = cap;
    life->funds.lease_is_stale = true;
}
