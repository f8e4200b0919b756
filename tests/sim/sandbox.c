/* Sandboxes, their agents and their workloads. */
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "sim.h"

#define WRITE_EVERY_MS 300
#define BUSY_MILLICORES 1000
#define LIGHT_MILLICORES 2

struct host host;

bool files_equal(struct files a, struct files b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

bool files_include(struct files a, struct files b) {
    for (int i = 0; i < FILE_COUNT; i++)
        if (a.of[i] < b.of[i])
            return false;
    return true;
}

struct sandbox *sandbox_create(void) {
    struct sandbox *sandbox = MAKE(struct sandbox);
    *sandbox = (struct sandbox){
        .number = ++host.created, .alive = true, .freeze_at = NEVER, .end_at = NEVER
    };
    DL_APPEND(host.sandboxes, sandbox);
    return sandbox;
}

struct sandbox *sandbox_find(int number) {
    struct sandbox *sandbox;
    DL_SEARCH_SCALAR(host.sandboxes, sandbox, number, number);
    return sandbox;
}

void sandbox_die(struct sandbox *sandbox) {
    if (!sandbox->alive)
        return;
    note("sandbox %d dies", sandbox->number);
    sandbox_catch_up(sandbox);
    sandbox->alive = false;
    if (sandbox->member)
        daemon_after(strikes(FAULT_SLOW_REPLY) ? between(50, 4000) : between(0, 5), member_lost,
                     sandbox->member);
}

void sandbox_destroy(struct sandbox *sandbox) {
    sandbox->alive = false;
    DL_DELETE(host.sandboxes, sandbox);
}

static uint64_t spend(uint64_t *left_ms, uint64_t ms) {
    uint64_t spent = MIN(*left_ms, ms);
    *left_ms -= spent;
    return spent;
}

static uint64_t recorded_rate(const struct sandbox *sandbox) {
    const struct session_record *record =
        sandbox->served ? &store.entries[sandbox->served->number].record : NULL;
    bool runs =
        record && record->sandbox.pid == sandbox->number && record->meter.gear == GEAR_RUNNING;
    return runs ? record->meter.rates.running : 0;
}

void sandbox_catch_up(struct sandbox *sandbox) {
    struct workload *workload = &sandbox->workload;
    uint64_t from = sandbox->ran_until, until = MIN(now.steady, sandbox->freeze_at);
    uint64_t ran_ms = clock_until(MAX(from, sandbox->held_until), until);
    sandbox->ran_until = now.steady;
    if (sandbox->frozen || !sandbox->alive)
        return;
    host.ran_cost += rate_cost(recorded_rate(sandbox), clock_until(from, until));
    sandbox->cpu_us += BUSY_MILLICORES * spend(&workload->busy_ms, ran_ms);
    sandbox->cpu_us += LIGHT_MILLICORES * spend(&workload->living_ms, ran_ms);
    uint64_t writes_left = howmany(workload->writing_ms, WRITE_EVERY_MS);
    spend(&workload->writing_ms, ran_ms);
    if (howmany(workload->writing_ms, WRITE_EVERY_MS) < writes_left)
        agent_write(sandbox);
}

static void end_if_due(void *data) {
    struct sandbox *sandbox = data;
    if (now.steady >= sandbox->end_at)
        sandbox_die(sandbox);
}

void agent_lease(struct sandbox *sandbox, bool frozen, struct runway runway) {
    sandbox_catch_up(sandbox);
    sandbox->claimed = true;
    sandbox->frozen = frozen;
    sandbox->freeze_at = clock_after(now.steady, runway.freeze_in_ms);
    sandbox->end_at = now.steady + runway.end_in_ms;
    world_after(runway.end_in_ms, end_if_due, sandbox);
}

void agent_write(struct sandbox *sandbox) {
    sandbox->volume.of[between(0, FILE_COUNT - 1)] = ++host.writes;
}

void agent_lay(struct sandbox *sandbox, const struct head *head) {
    sandbox->volume = tree_files(&head->tree);
    sandbox->given = sandbox->asked_since = (struct marked){ head->mark, sandbox->volume };
}

struct changes agent_changes(struct sandbox *sandbox, uint64_t since, uint64_t mark) {
    sandbox_catch_up(sandbox);
    if (since == sandbox->given.mark)
        sandbox->asked_since = sandbox->given;
    struct changes changes = { .whole = since != sandbox->asked_since.mark,
                               .files = sandbox->volume };
    for (int i = 0; i < FILE_COUNT && !changes.whole; i++)
        if (changes.files.of[i] == sandbox->asked_since.files.of[i])
            changes.files.of[i] = 0;
    sandbox->given = (struct marked){ mark, sandbox->volume };
    return changes;
}
