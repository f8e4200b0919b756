/* Each cap holds, is reported as itself, spares the next command, and can be lowered. Every hog has
 * a bound of its own, in case the cap does not hold. */
#include "base/memory.h"
#include "conformance/client.h"
#include "support/wait.h"

#define HOG_128M "dd if=/dev/zero of=/dev/null bs=128M count=1 status=none"
#define FORK_10 "sh -c 'for i in $(seq 10); do sleep 900 & done'"
#define WRITE_6M(path) "dd if=/dev/zero of=" path " bs=1M count=6 status=none"
#define FILL_18M WRITE_6M("a") " && " WRITE_6M("~/b") " && " WRITE_6M("/tmp/c")

static const struct call *check_hit(struct client *client, const char *script, enum wb_cap cap) {
    const struct call *ran = client_run(client, script);
    /* Any command may be throttled on the way. */
    unsigned hit = ran->result.job.caps_hit & (~WB_CAP_BIT(WB_CAP_CPU) | WB_CAP_BIT(cap));
    cr_assert_eq(hit, WB_CAP_BIT(cap), "%s: `%s` hit the caps %#x, and printed: %s",
                 rig.config.name, script, hit, call_text(ran, STREAM_ERR));
    CHECK_PRINTS(client, "echo next", "next\n");
    return ran;
}

static bool spin_is_throttled(struct client *client) {
    const struct call *ran =
        client_run(client, "TIMEFORMAT=%P; time timeout 2 sh -c 'while :; do :; done'");
    double percent = strtod(call_text(ran, STREAM_ERR), NULL);
    CHECK(percent > 0 && percent < 35);
    return ran->result.job.caps_hit == WB_CAP_BIT(WB_CAP_CPU);
}

/* A busy host may leave it less than that for a while, and then the cap has nothing to do. */
static void check_a_quarter_of_a_core(struct client *client) {
    WAIT_UNTIL(spin_is_throttled(client));
    CHECK_PRINTS(client, "echo next", "next\n");
}

Conformance(caps, cpu_is_throttled, CAPPED(WB_CAP_CPU)) {
    rig.limits.of[WB_CAP_CPU] = 250;
    check_a_quarter_of_a_core(client_new());
}

Conformance(caps, cpu_can_be_lowered, SETTABLE(WB_CAP_CPU)) {
    struct client *client = client_new();
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_CPU, 250));
    check_a_quarter_of_a_core(client);
}

Conformance(caps, a_memory_hog_is_killed, CAPPED(WB_CAP_MEMORY)) {
    rig.limits.of[WB_CAP_MEMORY] = 32 * MIB;
    CHECK(check_hit(client_new(), HOG_128M, WB_CAP_MEMORY)->result.job.status == JOB_OOM);
}

Conformance(caps, memory_can_be_lowered, SETTABLE(WB_CAP_MEMORY)) {
    struct client *client = client_new();
    CHECK_PRINTS(client, HOG_128M, "");
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_MEMORY, 32 * MIB));
    CHECK(check_hit(client, HOG_128M, WB_CAP_MEMORY)->result.job.status == JOB_OOM);
}

Conformance(caps, memory_is_not_lowered_by_killing, SETTABLE(WB_CAP_MEMORY)) {
    struct client *client = client_new();
    struct call *holder = client_start(client,
                                       "exec 3<&0; dd if=/dev/zero bs=96M count=1 |"
                                       "{ head -c1 >/dev/null; echo held; cat <&3; wc -c; }",
                                       (struct job_spec){ .open_input = true });
    call_await_text(holder, "held");
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_MEMORY, 16 * MIB), WB_INVALID);
    channel_end_input(holder->channel, true);
    call_await_text(holder, "100663295");
}

Conformance(caps, a_volume_full_of_files_leaves_the_memory_to_processes,
            CAPPED(WB_CAP_MEMORY) | CAPPED(WB_CAP_DISK)) {
    rig.limits.of[WB_CAP_MEMORY] = 32 * MIB;
    rig.limits.of[WB_CAP_DISK] = 64 * MIB;
    CHECK_PRINTS(client_new(),
                 "dd if=/dev/zero of=big bs=1M count=56 status=none &&"
                 "dd if=/dev/zero of=/dev/null bs=20M count=1 status=none",
                 "");
}

Conformance(caps, forks_stop_at_the_process_cap, CAPPED(WB_CAP_PIDS) | NO_RELAY) {
    rig.limits.of[WB_CAP_PIDS] = 6;
    check_hit(client_new(), FORK_10, WB_CAP_PIDS);
}

Conformance(caps, a_command_starts_even_when_every_process_slot_is_taken, CAPPED(WB_CAP_PIDS)) {
    rig.limits.of[WB_CAP_PIDS] = 1;
    struct client *client = client_new();
    call_await_text(client_start(client, "echo in; exec sleep 900", (struct job_spec){ 0 }), "in");
    CHECK_PRINTS(client, "echo next", "next\n");
}

Conformance(caps, processes_can_be_lowered_but_not_below_those_running,
            SETTABLE(WB_CAP_PIDS) | NO_RELAY) {
    struct client *client = client_new();
    CHECK_PRINTS(client, FORK_10, "");
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_PIDS, 6), WB_INVALID);
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_PIDS, 15));
    check_hit(client, FORK_10, WB_CAP_PIDS);
}

Conformance(caps, workspace_home_and_tmp_share_the_disk_cap, CAPPED(WB_CAP_DISK)) {
    rig.limits.of[WB_CAP_DISK] = 16 * MIB;
    struct client *client = client_new();
    check_hit(client, FILL_18M, WB_CAP_DISK);
    CHECK_PRINTS(client, "rm a /tmp/c && " WRITE_6M("d"), "");
}

/* A large write can fail whole, with room for most of it left. */
Conformance(caps, a_large_write_that_does_not_fit_is_a_cap_hit, CAPPED(WB_CAP_DISK)) {
    rig.limits.of[WB_CAP_DISK] = 12 * MIB;
    check_hit(client_new(), "dd if=/dev/zero of=a bs=4M count=4 status=none", WB_CAP_DISK);
}

Conformance(caps, the_least_and_a_large_disk_both_work, CAPPED(WB_CAP_DISK)) {
    rig.limits.of[WB_CAP_DISK] = wb_caps[WB_CAP_DISK].min;
    check_hit(client_new(), "head -c 2M /dev/zero >a", WB_CAP_DISK);
    rig.limits.of[WB_CAP_DISK] = 100 * GIB + 1;
    CHECK_PRINTS(client_new(), WRITE_6M("a"), "");
}

Conformance(caps, disk_can_be_lowered_but_not_below_what_is_stored, SETTABLE(WB_CAP_DISK)) {
    struct client *client = client_new();
    CHECK_PRINTS(client, FILL_18M " && rm ~/b /tmp/c", "");
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_DISK, 4 * MIB), WB_INVALID);
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_DISK, 16 * MIB));
    CHECK_PRINTS(client, WRITE_6M("b"), "");
    check_hit(client, WRITE_6M("c"), WB_CAP_DISK);
}

Conformance(caps, a_refused_narrowing_changes_nothing,
            SETTABLE(WB_CAP_MEMORY) | SETTABLE(WB_CAP_PIDS) | NO_RELAY) {
    struct client *client = client_new();
    CHECK_PRINTS(client, FORK_10, "");
    rig.limits.of[WB_CAP_MEMORY] = 64 * MIB;
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_PIDS, 6), WB_INVALID);
    CHECK_PRINTS(client, HOG_128M, "");
}

Conformance(caps, narrowing_never_widens, SETTABLE(WB_CAP_PIDS) | NO_RELAY) {
    struct client *client = client_new();
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_PIDS, rig.limits.of[WB_CAP_PIDS]));
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_PIDS, 6));
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_PIDS, 64), WB_INVALID);
    check_hit(client, FORK_10, WB_CAP_PIDS);
}
