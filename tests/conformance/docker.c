/* What the docker provider owes beyond the interface. */
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "conformance/client.h"
#include "conformance/traces.h"
#include "support/docker.h"
#include "support/images.h"

#define STRANGER 64999

static size_t count_ours(size_t (*count)(const char *host, const char *label)) {
    AUTO_FREE char *label = xasprintf("warmbox.owner=%s-%s", rig.deployment, rig.config.name);
    return count(rig.config.host, label);
}

static size_t containers(void) {
    return count_ours(docker_count_containers);
}

static size_t volumes(void) {
    return count_ours(docker_count_volumes);
}

static void reopen(void) {
    rig_close();
    CHECK_OK(rig_open());
}

Conformance(docker, a_sandbox_is_one_container_whose_commands_are_killed_before_its_agent,
            ON_DOCKER) {
    struct client *client = client_new();
    CHECK(containers() == 1 && volumes() == 0);
    CHECK_PRINTS(client, "cat /proc/self/oom_score_adj; [ $(</proc/1/oom_score_adj) -lt 1000 ]",
                 "1000\n");
    CHECK_PRINTS(client, "hostname; hostname -i; grep -v '^#' /etc/resolv.conf | xargs; ulimit -Hc",
                 "sandbox\n127.0.0.1\nnameserver 127.0.0.1 options ndots:1\n0\n");
    CHECK_PRINTS(client,
                 "python3 -Sc 'import socket, errno; s = socket.socket(socket.AF_UNIX)\n"
                 "print(errno.errorcode[s.connect_ex(\"/dev/.warmbox\")])'",
                 "ECONNREFUSED\n");
    CHECK_PRINTS(client,
                 "! taskset -p 1 1 >/dev/null && ! chrt -ip 0 1 && ! ionice -c3 -p1 &&"
                 "taskset 1 ionice -c3 nice true",
                 "");
    CHECK_CODE(rig_narrow(&client->sandbox, WB_CAP_DISK, MIB), WB_UNSUPPORTED);
}

/* Each timer fires once. A periodic one ends for good if SIGSTOP discards its pending signal. */
Conformance(docker, a_process_that_keeps_waking_itself_from_a_freeze_is_killed, ON_DOCKER) {
    struct client *client = client_claim();
    CHECK_PRINTS(client, "setsid " SLEEPER " &", "");
    struct call *restless = client_start(
        client,
        "exec python3 -Suc 'import ctypes, signal, struct, time\n"
        "libc, timer = ctypes.CDLL(None), ctypes.c_void_p()\n"
        "for i in range(1, 240):\n"
        " libc.timer_create(1, struct.pack(\"qi52x\", 0, signal.SIGCONT), ctypes.byref(timer))\n"
        " libc.timer_settime(timer, 0, struct.pack(\"16x2q\", i // 4, i % 4 * 10**8), None)\n"
        "signal.signal(signal.SIGCONT, lambda *_: 0); print(\"armed\"); time.sleep(900)'",
        (struct job_spec){ 0 });
    call_await_text(restless, "armed");
    client_lease(client, 0, HOUR_MS);
    CHECK(call_wait(restless)->job.signal == SIGKILL);
    client_lease(client, NEVER, HOUR_MS);
    CHECK(client_sleepers(client) == 1);
}

Conformance(docker, too_little_memory_for_the_runtime_is_refused, ON_DOCKER) {
    struct wb_sandbox sandbox = rig_name();
    rig.limits.of[WB_CAP_MEMORY] = rig.limits.of[WB_CAP_DISK] = 4 * MIB;
    CHECK(strstr(rig_create(&sandbox).message, "add up to 16 MiB"));
}

Conformance(docker, the_volume_of_an_image_keeps_its_files_and_is_read_only, ON_DOCKER) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    AUTO_FREE char *layout = xasprintf("%s/layout", rig.state_dir);
    TEST_LAYER(image, { "data/", .mode = 0777 }, { "data/seed", .text = rig.deployment });
    json_object_set_new(json_object_get(image->config, "config"), "Volumes",
                        json_pack("{s{} s{} s{}}", "/data/", "/tmp", "/run"));
    test_image_write_layout(image, layout, "v1");
    CHECK_OK(rig_fetch(layout, NULL));
    struct client *client = client_new();
    CHECK_PRINTS(client, "ls /data; touch /data/new /tmp/new /run/new 2>&1 | grep -c Read-only",
                 "seed\n1\n");
    CHECK_OK(rig_destroy(client->sandbox.id));
    CHECK(volumes() == 0);
}

static pid_t create_in_another_daemon(struct wb_sandbox *sandbox) {
    pid_t daemon = fork();
    if (daemon == 0) {
        (void)uv_loop_fork(&rig.loop);
        _exit((int)rig_create(sandbox).code);
    }
    CHECK(daemon > 0);
    return daemon;
}

static bool has_exited(pid_t child) {
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* The parts come in this order: volume, usher, container. The engine goes on with its last call. */
Conformance(docker, what_a_killed_daemon_has_built_is_listed_and_destroyed, ON_DOCKER) {
    for (size_t parts = 1; parts <= 3; parts++) {
        struct wb_sandbox sandbox = rig_name();
        pid_t daemon = create_in_another_daemon(&sandbox);
        AWAIT(volumes() + containers() >= parts || has_exited(daemon));
        CHECK(kill(daemon, SIGKILL) == 0 && waitpid(daemon, NULL, 0) == daemon);
        CHECK(rig_listed(sandbox.id) == 1);
        AWAIT(rig_destroy(sandbox.id).code == WB_OK && rig_listed(sandbox.id) == 0);
    }
}

Conformance(docker, a_container_is_found_without_its_folder, ON_DOCKER) {
    struct client *client = client_claim();
    AUTO_FREE char *before = xasprintf("%s/providers", rig.state_dir);
    AUTO_FREE char *after = xasprintf("%s/lost", rig.state_dir);
    CHECK(rename(before, after) == 0);
    reopen();
    CHECK(rig_listed(client->sandbox.id) == 1);
    CHECK_OK(rig_destroy(client->sandbox.id));
    AWAIT(client->broken);
    CHECK(containers() == 0);
}

static int give_away(const char *path, const struct stat *status, int kind) {
    (void)status, (void)kind;
    return chown(path, STRANGER, 0);
}

/* The engine's socket is open to root's group, which the process keeps. */
Conformance(docker, the_daemon_need_not_be_root, ON_DOCKER) {
    CHECK(ftw(rig.state_dir, give_away, 8) == 0 && setresuid(STRANGER, STRANGER, 0) == 0);
    reopen();
    struct client *client = client_claim();
    CHECK_PRINTS(client, "touch file; id -u", "1000\n");
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_PIDS, 20));
    CHECK_OK(rig_destroy(client->sandbox.id));
    CHECK(setresuid(0, 0, 0) == 0);
}

/* Outages. */

static struct docker *own_engine;

static void move_to_own_engine(bool live_restore) {
    own_engine = docker_new();
    own_engine->live_restore = live_restore;
    rig.config.host = own_engine->host;
    reopen();
    CHECK_CODE(rig_list(&(struct wb_listing){ 0 }), WB_GONE);
    docker_start(own_engine);
    CHECK_OK(rig_fetch(NULL, NULL));
}

static void leave_own_engine(char *shared_host) {
    rig.config.host = shared_host;
    reopen();
    docker_free(own_engine);
}

Conformance(docker, sandboxes_work_and_can_be_ended_while_a_killed_engine_is_away, ON_DOCKER) {
    char *shared_host = rig.config.host;
    move_to_own_engine(false);
    struct client *doomed = client_claim();
    struct client *spared = client_claim();
    CHECK_PRINTS(doomed, "setsid " SLEEPER " &", "");
    AWAIT(client_sleepers(doomed) == 1);
    docker_kill(own_engine);
    AWAIT(rig.doubts == 1);
    CHECK_CODE(rig_list(&(struct wb_listing){ 0 }), WB_GONE);
    CHECK_CODE(rig_destroy(doomed->sandbox.id), WB_UNAVAILABLE);
    AWAIT(doomed->broken && traces_of_sleepers() == 0);
    CHECK_OK(client_attach(spared, 2)->error);
    CHECK_PRINTS(spared, "echo alive", "alive\n");

    docker_start(own_engine);
    AWAIT(spared->broken);
    CHECK(rig_listed(NULL) == 2);
    CHECK_OK(rig_destroy(doomed->sandbox.id));
    CHECK_OK(rig_destroy(spared->sandbox.id));
    CHECK(containers() == 0 && volumes() == 0);
    leave_own_engine(shared_host);
}

Conformance(docker, an_engine_that_hangs_or_has_live_restore_is_not_gone, ON_DOCKER) {
    char *shared_host = rig.config.host;
    move_to_own_engine(true);
    struct client *client = client_claim();
    CHECK_PRINTS(client, "echo kept >file", "");
    CHECK(kill(own_engine->pid, SIGSTOP) == 0);
    AWAIT(rig_list(&(struct wb_listing){ 0 }).code ==
          WB_UNAVAILABLE); /* its threads stop in turn */
    docker_stop(own_engine);
    AWAIT(rig.doubts == 1);
    CHECK_CODE(rig_list(&(struct wb_listing){ 0 }), WB_UNAVAILABLE);

    docker_start(own_engine);
    CHECK_OK(rig_narrow(&client->sandbox, WB_CAP_PIDS, 20));
    CHECK_PRINTS(client, "cat file", "kept\n");
    CHECK_OK(rig_destroy(client->sandbox.id));
    leave_own_engine(shared_host);
}

/* The link through the engine. The row `docker-exec` runs all other suites on it. */

static struct client *claim_through_engine(void) {
    rig.config.link = LINK_EXEC;
    reopen();
    return client_claim();
}

Conformance(docker, a_relay_carries_much_both_ways_at_once_and_is_no_part_of_the_workload,
            ON_DOCKER) {
    static const char bytes[8 * MIB];
    struct client *client = claim_through_engine();
    struct call *echo = client_start(client, "cat", (struct job_spec){ .open_input = true });
    (void)channel_write(echo->channel, bytes, sizeof bytes);
    channel_end_input(echo->channel, true);
    CHECK_OK(call_wait(echo)->error);
    CHECK(echo->output[STREAM_OUT].size == sizeof bytes);
    CHECK_PRINTS(client, "kill -KILL -1; setsid " SLEEPER " &", "");
    client_lease(client, 0, HOUR_MS);
    client_lease(client, NEVER, HOUR_MS);
    AWAIT(client_sleepers(client) == 1);
}

Conformance(docker, the_process_cap_holds_beside_a_relay_with_32_to_spare, ON_DOCKER) {
    rig.limits.of[WB_CAP_PIDS] = 6;
    struct client *client = claim_through_engine();
    const struct call *ran = client_run(client, "sh -c 'for i in $(seq 39); do sleep 900 & done'");
    CHECK(ran->result.job.caps_hit & WB_CAP_BIT(WB_CAP_PIDS));
}

Conformance(docker, a_later_daemon_gets_a_relay_by_the_id_alone_until_the_agent_ends, ON_DOCKER) {
    struct client *first = claim_through_engine();
    CHECK_PRINTS(first, "echo kept >file", "");
    reopen();
    struct client *second = client_rival(first);
    CHECK(client_attach(second, 2)->claimed);
    AWAIT(first->broken);
    CHECK_PRINTS(second, "cat file", "kept\n");
    client_lease(second, NEVER, 500);
    AWAIT(second->broken && rig_attach(&second->sandbox, NULL).code == WB_GONE);
    CHECK(rig_listed(second->sandbox.id) == 1);
}

/* The frame is a HELLO, which would cut this owner off. */
Conformance(docker, the_workload_can_neither_read_the_key_nor_be_an_owner_without_it, ON_DOCKER) {
    struct client *client = claim_through_engine();
    CHECK_PRINTS(client, "cat /proc/[0-9]*/{cmdline,environ} | grep -aoE 'key=[0-9a-f]+' | wc -l",
                 "0\n");
    AUTO_FREE char *pose = xasprintf("{ printf '%%032d\\10\\0\\0\\0\\1\\0\\0\\0\\%o99999999' 0; "
                                     "sleep 900; } | { /.warmbox/agent relay; echo refused; }",
                                     MSG_HELLO);
    call_await_text(client_start(client, pose, (struct job_spec){ 0 }), "refused");
    CHECK_PRINTS(client, "echo still", "still\n");
}
