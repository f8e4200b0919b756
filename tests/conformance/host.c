/* What providers on this host owe beyond the interface: they cope with the death of their spawner
 * or their daemon, and with debris. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "conformance/client.h"
#include "conformance/traces.h"
#include "providers/providers.h"

static char *folder_of(const char *id) {
    return xasprintf("%s/providers/%s/sandboxes/%s", rig.state_dir, rig.config.name, id);
}

static long status_field(pid_t pid, const char *name) {
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_BUFFER struct buffer status = { 0 };
    CHECK(file_read(AT_FDCWD, path, MIB, &status) == 0);
    return strtol(strstr(status.data, name) + strlen(name), NULL, 10);
}

static bool is_child_of_spawner(pid_t agent) {
    return status_field((pid_t)status_field(agent, "\nPPid:"), "\nPPid:") == getpid();
}

Conformance(host, sandboxes_outlive_the_spawner_and_a_new_one_is_started, ON_THIS_HOST) {
    struct client *old = client_claim();
    AWAIT(is_child_of_spawner(old->sandbox.pid)); /* once its builder has exited */
    pid_t spawner = (pid_t)status_field(old->sandbox.pid, "\nPPid:");
    CHECK(kill(spawner, SIGKILL) == 0);
    AWAIT(status_field(old->sandbox.pid, "\nPPid:") != spawner);
    CHECK_PRINTS(old, "echo old", "old\n");
    CHECK_PRINTS(client_new(), "echo new", "new\n");
}

Conformance(host, debris_is_listed_page_by_page_and_destroyed, HAS_PID) {
    enum { COUNT = 600 };
    struct wb_sandbox sandbox;
    for (int i = 0; i < COUNT; i++) {
        sandbox = rig_name();
        AUTO_FREE char *folder = folder_of(sandbox.id);
        CHECK(mkdir(folder, 0700) == 0);
    }
    CHECK(rig_listed(NULL) == COUNT && rig_listed(sandbox.id) == 1);
    CHECK_CODE(rig_attach(&sandbox, NULL), WB_GONE);
    CHECK_OK(rig_destroy(sandbox.id));
    CHECK(rig_listed(NULL) == COUNT - 1);
}

Conformance(host, an_id_that_is_a_path_is_refused, HAS_PID) {
    struct wb_sandbox sandbox = { .id = "../sandboxes" };
    CHECK_CODE(rig_create(&sandbox), WB_INVALID);
    CHECK_CODE(rig_attach(&sandbox, NULL), WB_INVALID);
    CHECK_CODE(rig_destroy(sandbox.id), WB_INVALID);
    CHECK_CODE(rig_destroy(""), WB_INVALID);
}

Conformance(host, destroy_follows_no_link, HAS_PID) {
    struct client *client = client_new();
    AUTO_FREE char *kept = xasprintf("%s/kept/inside", rig.state_dir);
    AUTO_FD int folder = folder_open(AT_FDCWD, kept, 0700);
    AUTO_FREE char *script = xasprintf("ln -s '%s/kept' link", rig.state_dir);
    CHECK_PRINTS(client, script, "");
    CHECK_OK(rig_destroy(client->sandbox.id));
    CHECK(folder >= 0 && access(kept, F_OK) == 0);
}

static void do_nothing(struct wb_provider_op *op) {
    (void)op;
}

/* Each round kills a daemon at a later moment of a create. Its builder goes on, and meets the next
 * daemon's destroy. */
Conformance(host, a_create_that_outlives_its_daemon_leaks_nothing, ON_THIS_HOST) {
    for (unsigned delay_us = 0; delay_us < 8000; delay_us += 1000) {
        struct wb_sandbox sandbox = rig_name();
        AUTO_FREE char *folder = folder_of(sandbox.id);
        pid_t daemon = fork();
        if (daemon == 0) {
            (void)uv_loop_fork(&rig.loop);
            rig.provider->vtable->create(rig.provider,
                                         &(struct wb_provider_op){ .done = do_nothing }, &sandbox,
                                         &(struct wb_sandbox_spec){ .limits = rig.limits });
            _exit(0);
        }
        CHECK(daemon > 0 && waitpid(daemon, NULL, 0) == daemon);
        for (uint64_t deadline_ms = rig_deadline(); access(folder, F_OK) < 0; (void)usleep(100))
            CHECK(clock_steady_ms() < deadline_ms);
        (void)usleep(delay_us);
        CHECK_OK(rig_destroy(sandbox.id));
        traces_check_none(sandbox.id);
    }
}

Conformance(host, with_root_each_sandbox_has_a_host_uid_of_its_own, ON_THIS_HOST | ISOLATED) {
    long first = status_field(client_new()->sandbox.pid, "\nUid:");
    long second = status_field(client_new()->sandbox.pid, "\nUid:");
    if (geteuid() == 0)
        CHECK(first != second && first >= 0x70010000 && second >= 0x70010000);
    else
        CHECK(first == geteuid() && second == geteuid());
}

Conformance(host, a_volume_has_a_loop_device_unless_it_is_in_memory,
            ON_THIS_HOST | CAPPED(WB_CAP_DISK)) {
    client_new();
    CHECK(traces_of_loop_devices() == !rig.provider->can.disk_in_memory);
}

static void count_finding(const struct finding *finding, void *data) {
    cr_expect(*finding->subject && *finding->detail && !strchr(finding->detail, '\n'));
    ((size_t *)data)[finding->level]++;
}

Conformance(host, examining_finds_no_failure_and_warns_without_isolation, HAS_PID) {
    size_t found[FINDING_FAILURE + 1] = { 0 };
    providers_examine(&rig.config, count_finding, found);
    CHECK(found[FINDING_FAILURE] == 0);
    CHECK(rig.provider->can.isolated ? found[FINDING_OK] > 0 : found[FINDING_WARNING] > 0);
}

Conformance(host, a_cgroup_root_that_is_no_cgroup_is_refused_and_reported,
            ON_THIS_HOST | CAPPED(WB_CAP_MEMORY)) {
    size_t found[FINDING_FAILURE + 1] = { 0 };
    rig_close();
    rig.config.cgroup_root = rig.state_dir;
    struct wb_error refusal = rig_open();
    CHECK(!rig.provider && strstr(refusal.message, "set cgroup_root"));
    providers_examine(&rig.config, count_finding, found);
    CHECK(found[FINDING_FAILURE] == 1);
}
