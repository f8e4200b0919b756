#include "faults.h"

#include <utlist.h>

#include "sim.h"

#define FIRST_UNASKED FAULT_SANDBOX_DIES

static bool enabled[FAULT_COUNT];
static uint64_t odds;
static bool are_off;

static void kill_sandbox(void) {
    struct sandbox *sandbox, *victim = NULL;
    uint64_t seen = 0;
    DL_FOREACH(host.sandboxes, sandbox)
        if (sandbox->alive && one_in(++seen))
            victim = sandbox;
    if (victim)
        sandbox_die(victim);
}

static void crash_again(void *data) {
    const struct story *story = data;
    if (!enabled[FAULT_CRASH_LOOP] || one_in(40))
        return;
    if (story->session && story->session->member)
        sandbox_die(story->session->member->sandbox);
    world_after(between(1, 500), crash_again, data);
}

static void begin_crash_loop(void) {
    struct story *story = any_story();
    if (story)
        crash_again(story);
}

static void break_link(void) {
    const struct story *story = any_story();
    if (story && story->session && story->session->member)
        member_lost(story->session->member);
}

static void lose_store_replies(void) {
    store_stop(between(0, 5));
}

static void stop_store(void) {
    store_stop(between(100, 20 * SECOND_MS));
}

static void fill_store(void) {
    store.full_until = now.steady + between(100, 20 * SECOND_MS);
}

static void empty_store(void) {
    if (one_in(2))
        stop_store();
    store_empty();
}

static void reboot(void) {
    struct sandbox *sandbox;
    daemon_restart();
    DL_FOREACH(host.sandboxes, sandbox)
        sandbox_die(sandbox);
}

static void leap_ahead(void) {
    uint64_t leap_ms = between(1, 30 * SECOND_MS);
    now.wall += leap_ms;
    now.leapt += leap_ms;
}

static void leap_back(void) {
    now.wall -= between(1, 30 * SECOND_MS);
}

static const struct {
    const char *name;
    void (*strike)(void);
} faults[FAULT_COUNT] = {
    [FAULT_CREATE_FAILS] = { "a create fails", NULL },
    [FAULT_DESTROY_FAILS] = { "a destroy fails", NULL },
    [FAULT_ATTACH_FAILS] = { "an attach fails", NULL },
    [FAULT_SLOW_PROVIDER] = { "the provider is slow", NULL },
    [FAULT_SLOW_REPLY] = { "a message is slow", NULL },
    [FAULT_WRITE_REFUSED] = { "a write is refused", NULL },
    [FAULT_LAY_FAILS] = { "a checkpoint cannot be laid", NULL },
    [FAULT_SANDBOX_DIES] = { "a sandbox dies", kill_sandbox },
    [FAULT_CRASH_LOOP] = { "a crash loop begins", begin_crash_loop },
    [FAULT_LINK_BREAKS] = { "a link breaks", break_link },
    [FAULT_STORE_REPLIES_LOST] = { "the store's replies are lost", lose_store_replies },
    [FAULT_STORE_OUTAGE] = { "the store goes down", stop_store },
    [FAULT_STORE_FULL] = { "the store fills", fill_store },
    [FAULT_STORE_EMPTIED] = { "the store is emptied", empty_store },
    [FAULT_DAEMON_RESTARTS] = { "the daemon is killed", daemon_restart },
    [FAULT_HOST_REBOOTS] = { "the host reboots", reboot },
    [FAULT_CLOCK_AHEAD] = { "the clock jumps ahead", leap_ahead },
    [FAULT_CLOCK_BACK] = { "the clock jumps back", leap_back },
};

const char *fault_name(enum fault fault) {
    return faults[fault].name;
}

static bool happens(enum fault fault) {
    if (enabled[fault]) {
        reached.faults[fault]++;
        note("FAULT: %s", fault_name(fault));
    }
    return enabled[fault];
}

bool strikes(enum fault fault) {
    return one_in(fault == FAULT_SLOW_REPLY ? 4 * odds : odds) && happens(fault);
}

static void strike_any(void *data) {
    (void)data;
    enum fault fault = one_in(4) ? FAULT_SANDBOX_DIES : between(FIRST_UNASKED, FAULT_COUNT - 1);
    if (happens(fault))
        faults[fault].strike();
}

static void keep_striking(void *data) {
    strike_any(data);
    world_after(between(0, odds * 400), keep_striking, NULL);
}

void faults_tempt(void) {
    if (one_in(2 * odds))
        world_after(between(0, 8), strike_any, NULL);
}

void faults_begin(void) {
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        enabled[fault] = one_in(2);
    odds = ONE_OF(4, 10, 30);
    are_off = false;
    world_after(SECOND_MS, keep_striking, NULL);
}

void faults_begin_outages(void) {
    faults_stop();
    odds = 30;
    if ((are_off = one_in(3)))
        return;
    enabled[FAULT_DAEMON_RESTARTS] = true;
    enabled[FAULT_STORE_OUTAGE] = one_in(2);
    enabled[FAULT_STORE_REPLIES_LOST] = one_in(2);
    enabled[FAULT_WRITE_REFUSED] = one_in(2);
    world_after(SECOND_MS, keep_striking, NULL);
}

void faults_stop(void) {
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        enabled[fault] = false;
}

bool faults_are_off(void) {
    return are_off;
}
