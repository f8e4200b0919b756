/* Memory pressure, in a cgroup of the test's own with a real limit. */
#include "money.h"

#define FLOOR (256 * MIB)
#define HOLD_192M "dd if=/dev/zero bs=192M count=1 | { head -c1 >/dev/null; echo held; sleep 600; }"

static char folder[PATH_MAX];
static bool is_v1;

/* On v1 sandboxes go beneath the daemon's own cgroup, so the test moves there first. */
static void begin(void) {
    harness_begin();
    const char *delegated = getenv("WARMBOX_TEST_CGROUP");
    is_v1 = !delegated;
    const char *own =
        is_v1 ? first_line(
                    on_host("sed -n 's|^[0-9]*:memory:|/sys/fs/cgroup/memory|p' /proc/self/cgroup"))
              : delegated;
    TEXT_COPY(folder, format("%s/warmbox-pressure-%d", own, getpid()));
    on_host(format("mkdir '%s'", folder));
    if (is_v1) {
        on_host(format("echo %d >'%s/cgroup.procs'", getpid(), folder));
    } else {
        on_host(format("echo +cpu +memory +pids >'%s/cgroup.subtree_control'", folder));
        (void)setenv("WARMBOX_TEST_CGROUP", folder, true);
    }
}

static void end(void) {
    harness_end();
    const char *script =
        "[ -z \"$2\" ] || for pid in $2 $$; do echo $pid >\"$1/../cgroup.procs\"; done;"
        "find \"$1\" -depth -type d -delete";
    AUTO_FREE char *pid = xasprintf("%d", getpid());
    AUTO_OUTCOME struct outcome outcome =
        process_run(ARGV("sh", "-c", script, "sh", folder, is_v1 ? pid : ""), NULL);
}

static void leave_available(uint64_t bytes) {
    const char *used = on_host(
        format("cd '%s' && echo $(($(cat %s) $(sed -En 's/^%s(in)?active_file /-/p' memory.stat)))",
               folder, is_v1 ? "memory.usage_in_bytes" : "memory.current", is_v1 ? "total_" : ""));
    on_host(format("echo %llu >'%s/%s'", strtoull(used, NULL, 10) + bytes, folder,
                   is_v1 ? "memory.limit_in_bytes" : "memory.max"));
}

Test(pressure, pools_shrink_and_the_longest_idle_session_hibernates_before_a_claim_is_refused,
     .init = begin, .fini = end) {
    SERVE(.yaml = "min_free_memory: 256MiB", .template = POOL_OF(2));
    const struct session *idlest = create("{}"), *idle = create("{}"), *busy = create("{}");
    await_output(background(idlest, "echo kept >file; " HOLD_192M, ""), "held");
    suspend(idlest);
    expect_working(idle);
    suspend(idle);
    (void)begin_exec(busy, "sleep 600", "");
    await_full_pools();

    leave_available(FLOOR - 96 * MIB);
    await_event("{'type': 'memory.low', 'provider': 'native'}");
    EXPECT_JSON(create("{'wait': '1m'}")->json, "{'warm': false}");
    EXPECT_JSON(pool_of("default"), "{'state': 'low_memory', 'ready': 0}");
    cr_assert_eq(metric("warmbox_memory_pressure", NULL), 1);
    EXPECT_STATE(idlest, "hibernated");
    EXPECT_STATE(busy, "running");
    cr_assert_str_eq(file_text(idlest, "file"), "kept\n");

    RELOAD(.yaml = "min_free_memory: 4TiB", .template = POOL_OF(2));
    await_state(idle, "hibernated");
    EXPECT_ERROR(api("POST", "/v1/sessions", "{'wait': 0.1}"), 503, "at_capacity",
                 "min_free_memory");
    RELOAD(.yaml = "min_free_memory: 0", .template = POOL_OF(2));
    await_event("{'type': 'memory.recovered'}");
    WAIT_UNTIL(matches(pool_of("default"), "{'ready': 2}"));
    harness_pass();
}
