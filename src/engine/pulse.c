/* The last hour, for those who watch. It is kept in memory, and no session is walked for it. */
#include <math.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/units.h"
#include "engine/till.h"
#include "loop/json.h"

#define BEAT_MS (5 * SECOND_MS)
#define BEATS (HOUR_MS / BEAT_MS)
#define RECENT_BEATS (5 * MINUTE_MS / BEAT_MS)
/* Latencies are counted in steps of a fifth, from this one up to five minutes. */
#define SHORTEST_MS 0.25
#define STEPS_PER_DOUBLING 4
#define STEPS 80

struct claims {
    uint32_t of[CLAIM_RESULTS];
    uint32_t took[STEPS];
};

struct beat {
    uint64_t at;
    uint64_t sessions[STATE_ENDED];
    uint64_t ready, target;
    uint64_t rates[COST_SAVED]; /* for an hour */
    struct claims claims;       /* since the beat before */
};

struct pulse {
    uint64_t started_at, beat_at;
    struct beat present, past[BEATS];
    size_t count; /* of all beats so far */
};

const char *const claim_result_names[CLAIM_RESULTS + 1] = { "warm", "cold", "failed" };

struct pulse *pulse_new(void) {
    struct pulse *pulse = NEW(struct pulse);
    pulse->started_at = clock_unix_ms();
    return pulse;
}

/* With a `sign` of -1 the sums wrap back to what they were. */
static void tally(struct beat *beat, const struct tally *tally, uint64_t sign) {
    if (!tally->counts)
        return;
    beat->sessions[tally->state] += sign;
    beat->rates[COST_RUNNING] += sign * tally->rates.running;
    beat->rates[COST_SUSPENDED] += sign * tally->rates.frozen;
}

void pulse_follow(struct session *session) {
    const struct session_record *record = &session->record;
    const struct meter *meter = &record->meter;
    struct beat *present = &session->engine->pulse->present;
    tally(present, &session->tally, (uint64_t)-1);
    session->tally = (struct tally){ record->state != STATE_ENDED,
                                     record->state,
                                     { meter->gear == GEAR_RUNNING ? meter->rates.running : 0,
                                       meter->gear == GEAR_FROZEN ? meter->rates.frozen : 0 } };
    tally(present, &session->tally, 1);
}

void pulse_claim(struct engine *engine, enum claim_result result, uint64_t took_us) {
    struct claims *claims = &engine->pulse->present.claims;
    double step = STEPS_PER_DOUBLING * log2(fmax((double)took_us / 1000 / SHORTEST_MS, 1));
    claims->of[result]++;
    claims->took[MIN((size_t)step, STEPS - 1)] += result != CLAIM_FAILED;
}

static void read_pools(const struct engine *engine) {
    struct beat *present = &engine->pulse->present;
    present->at = clock_unix_ms();
    present->ready = present->target = 0;
    present->rates[COST_WARM] = warmth_rate(engine->till->warmth);
    const struct fleet_pool *stock;
    DL_FOREACH(engine->fleet.pools, stock) {
        present->ready += stock->ready_count;
        present->target += pool_of(stock)->is_successor ? 0 : fleet_target(&engine->fleet, stock);
    }
}

void pulse_tick(struct engine *engine) {
    struct pulse *pulse = engine->pulse;
    uint64_t now = clock_steady_ms();
    if (now < pulse->beat_at)
        return;
    pulse->beat_at = now + BEAT_MS - SECOND_MS / 2; /* ticks are a second apart */
    read_pools(engine);
    pulse->past[pulse->count++ % BEATS] = pulse->present;
    pulse->present.claims = (struct claims){ 0 };
}

static json_t *percentile(const struct claims *claims, double share) {
    uint32_t wanted = (uint32_t)ceil(share * (claims->of[CLAIM_WARM] + claims->of[CLAIM_COLD]));
    if (wanted == 0)
        return json_null();
    int step = 0;
    for (uint32_t seen = claims->took[0]; seen < wanted; seen += claims->took[step])
        step++;
    return json_real(round(100 * SHORTEST_MS * exp2((step + 0.5) / STEPS_PER_DOUBLING)) / 100);
}

static json_t *describe_claims(const struct claims *claims) {
    json_t *described = json_object();
    for (enum claim_result result = 0; result < CLAIM_RESULTS; result++)
        json_object_set_new(described, claim_result_names[result],
                            json_integer(claims->of[result]));
    json_object_set_new(described, "p50_ms", percentile(claims, 0.5));
    json_object_set_new(described, "p99_ms", percentile(claims, 0.99));
    return described;
}

static json_t *describe_beat(const struct beat *beat, const struct claims *claims) {
    json_t *sessions = json_object(), *rates = json_object();
    for (enum session_state state = 0; state < STATE_ENDED; state++)
        json_object_set_new(sessions, session_state_names[state],
                            json_integer((json_int_t)beat->sessions[state]));
    for (enum cost_kind kind = 0; kind < COST_SAVED; kind++)
        json_object_set_new(rates, cost_kind_names[kind], json_usd(beat->rates[kind]));
    return json_pack("{so so sI sI so so}", "at", json_time(beat->at), "sessions", sessions,
                     "ready", (json_int_t)beat->ready, "target", (json_int_t)beat->target,
                     "usd_per_hour", rates, "claims", describe_claims(claims));
}

static const struct beat *beat_before(const struct pulse *pulse, size_t age) {
    return &pulse->past[(pulse->count - age) % BEATS];
}

static struct claims recent_claims(const struct pulse *pulse) {
    struct claims sum = pulse->present.claims;
    for (size_t age = MIN(pulse->count, RECENT_BEATS); age > 0; age--) {
        const struct claims *claims = &beat_before(pulse, age)->claims;
        for (enum claim_result result = 0; result < CLAIM_RESULTS; result++)
            sum.of[result] += claims->of[result];
        for (int step = 0; step < STEPS; step++)
            sum.took[step] += claims->took[step];
    }
    return sum;
}

json_t *engine_status(const struct engine *engine, uint64_t after) {
    const struct pulse *pulse = engine->pulse;
    json_t *history = json_array();
    for (size_t age = MIN(pulse->count, BEATS); age > 0; age--) {
        const struct beat *beat = beat_before(pulse, age);
        if (beat->at > after)
            json_array_append_new(history, describe_beat(beat, &beat->claims));
    }
    read_pools(engine);
    struct claims recent = recent_claims(pulse);
    /* clang-format off */
    return json_pack("{ss ss so sb sI so so}",
        "version", WARMBOX_VERSION,
        "node", engine->options.node,
        "started_at", json_time(pulse->started_at),
        "redis_up", redis_is_up(engine->redis),
        "claims_waiting", (json_int_t)engine->fleet.queue_length,
        "now", describe_beat(&pulse->present, &recent),
        "history", history);
    /* clang-format on */
}
