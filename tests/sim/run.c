/* One run: a storm of clients and faults, then calm, and then the end of every session. */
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

const char *simulate(unsigned seed, FILE *trace) {
    schedule_begin(seed, trace);
    host = (struct host){ 0 };
    store = (struct store){ .up = true };
    clients_begin();
    faults_begin();
    daemon_begin();
    world_after(between(SECOND_MS, STORM_MS), end_storm, NULL);
    for (over = false; !over && schedule_step(); reached.steps++) {
        daemon_settle();
        rules_check_step();
    }
    return schedule_end();
}
