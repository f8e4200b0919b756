/* The runs. A storm of clients and faults is followed by calm, and then by the end of every
 * session. */
#include "sim.h"

#define STORM_MS MINUTE_MS
#define CALM_MS (2 * MINUTE_MS)
#define CLEARING_MS (10 * SECOND_MS)

struct reached reached;

static bool over;

static void end_run(void *data) {
    (void)data;
    rules_check_nothing_left();
    over = true;
}

static void await_expiry(void *data) {
    bool any_lives = false;
    EACH_SESSION(session)
    any_lives |= session->record.state != STATE_ENDED;
    world_after(CLEARING_MS, any_lives ? await_expiry : end_run, data);
}

static void end_calm(void *data) {
    rules_check_calm();
    daemon_drain();
    await_expiry(data);
}

static void end_storm(void *data) {
    note("the clients and the faults stop");
    clients_stop();
    faults_stop();
    world_after(CALM_MS, end_calm, data);
}

static void begin(unsigned seed, FILE *trace) {
    schedule_begin(seed, trace);
    host = (struct host){ 0 };
    store = (struct store){ .up = true, .budget = NEVER };
}

static const char *run(void) {
    for (over = false; !over && schedule_step(); reached.steps++) {
        daemon_settle();
        rules_check_step();
    }
    return schedule_end();
}

const char *simulate_storm(unsigned seed, FILE *trace) {
    begin(seed, trace);
    if (one_in(3))
        store.budget = rate_cost(SIM_RATES.running, ONE_OF(10 * SECOND_MS, MINUTE_MS, HOUR_MS));
    clients_begin();
    faults_begin();
    daemon_begin(ONE_OF(2, 4, 16), 2);
    world_after(between(SECOND_MS, STORM_MS), end_storm, NULL);
    return run();
}

static void await_ruin(void *data) {
    over = engine.loaded && !host.sandboxes && books_standing().exhausted;
    if (over)
        rules_check_bill();
    else if (books_standing().exhausted)
        daemon_drain();
    REQUIRE(now.steady < *(uint64_t *)data, "the budget never runs out, or sandboxes outlive it");
    world_after(SECOND_MS, await_ruin, data);
}

const char *simulate_spree(unsigned seed, FILE *trace) {
    begin(seed, trace);
    uint64_t each_ms = ONE_OF(MINUTE_MS, 5 * MINUTE_MS),
             give_up_at = now.steady + 20 * each_ms + CALM_MS;
    store.budget = rate_cost(SIM_RATES.running, MAX_SESSIONS * each_ms);
    clients_begin_spree();
    faults_begin_outages();
    daemon_begin(2 * MAX_SESSIONS, MAX_SESSIONS);
    await_ruin(&give_up_at);
    return run();
}
