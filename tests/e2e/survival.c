/* The parts of sleep and restore that depend on the kernel, the cgroup layout and the daemon's
 * user. This suite also runs in the emulated guest, so it stays small. */
#include "harness.h"

#define NEVER_IDLE NO_POOL ", idle: {suspend: never, hibernate: never}"

static const char make_files[] =
    "mkdir locked && echo secret >locked/file && ln locked/file link && chmod 0 locked &&"
    "echo home >~/file && truncate -s 8M /tmp/hole && touch -d @1000 /tmp/hole";

static void expect_files(const struct session *session) {
    cr_assert_str_eq(run(session, "stat -c '%a %U' locked; stat -c '%s %b %Y' /tmp/hole;"
                                  "chmod 700 locked && cat locked/file ~/file; stat -c %h link"),
                     "0 user\n8388608 0 1000\nsecret\nhome\n2\n");
}

static const char *work_cgroup(const struct session *session) {
    const char *find =
        format("find /sys/fs/cgroup -path '*/%s/work/cgroup.freeze'; true", session->sandbox);
    const char *file = first_line(on_host(find));
    return format("%.*s", (int)(strlen(file) - strlen("/cgroup.freeze")), file);
}

E2E(survival, a_frozen_workload_outlives_the_daemon_and_goes_on_when_it_is_woken) {
    SERVE(.template = NEVER_IDLE);
    const struct session *session = create("{}");
    const char *job = background(session, GATE "echo awake", "");
    EXPECT(api("POST", under(session, "suspend"), "{}"), 200, "{'state': 'suspended'}");
    daemon_stop(warmbox, SIGKILL);

    daemon_start(warmbox);
    EXPECT_JSON(get(session->path), "{'state': 'suspended'}");
    EXPECT_TEXT(on_host(format("cat '%s/cgroup.events'", work_cgroup(session))), "frozen 1");
    open_gate(session);
    EXPECT_JSON(await_exit(job), "{'exit_code': 0, 'stdout': 'awake\\n', 'generation': 1}");
}

E2E(survival, saved_files_outlive_a_crash_and_a_hibernation_and_neither_leaves_a_trace) {
    SERVE(.template = NEVER_IDLE);
    const struct session *session = create("{}");
    EXPECT(exec(session, make_files, ""), 200, "{'exit_code': 0, 'saved': true}");

    signal_process(session->agent, SIGKILL);
    WAIT_UNTIL(matches(get(session->path), "{'state': 'running', 'generation': 2}"));
    expect_files(session);

    background(session, "sleep 600", "");
    run(session, "chmod 0 locked");
    EXPECT(api("POST", under(session, "hibernate"), "{}"), 200, "{'state': 'hibernated'}");
    WAIT_UNTIL(!*sandboxes());
    cr_assert_str_empty(processes_of(state_line("deployment")));
    expect_files(session);
}
