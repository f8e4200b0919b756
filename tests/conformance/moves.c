/* native beneath the daemon's own cgroup, with this process as the daemon. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "conformance/client.h"
#include "conformance/traces.h"
#include "providers/host/patience.h"
#include "providers/native/hierarchy.h"

enum { NATIVE_IN_MEMORY = 1 }; /* its row */

static char *origin, *places[2];
static int stranger = -1; /* it exits when this is closed */

static int move_to(const char *cgroup) {
    AUTO_FREE char *procs = xasprintf("%s/cgroup.procs", cgroup);
    return file_write(AT_FDCWD, procs, "0");
}

static void set_up(void) {
    rig_init(NATIVE_IN_MEMORY);
    origin = hierarchy_own_cgroup(TREE_UNIFIED, &(struct wb_error){ 0 });
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        places[i] =
            xasprintf("%s/place-%d-%zu", rig.config.cgroup_root ? rig.config.cgroup_root : origin,
                      getpid(), i);
        CHECK(mkdir(places[i], 0755) == 0);
    }
    rig.config.cgroup_root = NULL;
    CHECK(move_to(places[0]) == 0);
}

static void tear_down(void) {
    rig_done();
    fd_release(&stranger);
    cr_expect_eq(move_to(origin), 0);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *leaf = xasprintf("%s/warmbox-daemon", places[i]);
        uint64_t deadline_ms = rig_deadline();
        while ((rmdir(leaf), rmdir(places[i])) < 0 && patience_pause(deadline_ms))
            continue;
        cr_expect_neq(access(places[i], F_OK), 0, "%s is left", places[i]);
    }
}

TestSuite(moves, .init = set_up, .fini = tear_down);

Test(moves, a_daemon_alone_in_its_cgroup_can_start_there_again_and_again) {
    for (int start = 0; start < 2; start++) {
        rig_close();
        CHECK_OK(rig_open());
        CHECK_PRINTS(client_new(), "echo up", "up\n");
    }
}

Test(moves, a_daemon_in_another_cgroup_destroys_what_it_inherits) {
    CHECK_OK(rig_open());
    struct client *old = client_claim();
    rig_close();
    CHECK(move_to(places[1]) == 0);
    CHECK_OK(rig_open());
    CHECK_PRINTS(old, "echo old", "old\n");
    struct client *new = client_new();
    CHECK_OK(rig_destroy(old->sandbox.id));
    CHECK_OK(rig_destroy(new->sandbox.id));
    rig_close();
    CHECK(traces_named(rig.deployment) == 0);
}

Test(moves, a_purge_needs_no_cgroup_of_its_own) {
    CHECK_OK(rig_open());
    struct client *old = client_claim();
    rig_close();
    rig.config.cgroup_root = "/sys/fs/cgroup/no-such-cgroup";
    CHECK(rig_open().code != WB_OK);
    rig.only_to_destroy = true;
    CHECK_OK(rig_open());
    CHECK_OK(rig_destroy(old->sandbox.id));
    rig_close();
    CHECK(traces_named(rig.deployment) == 0);
}

/* An orphan is no descendant of this process, unless that is a subreaper. */
static void leave_a_stranger(void) {
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    pid_t parent = fork();
    if (parent == 0 && fork() == 0) {
        (void)close(ends[1]);
        _exit(read(ends[0], &(char){ 0 }, 1) < 0);
    }
    if (parent == 0)
        _exit(0);
    (void)close(ends[0]);
    stranger = ends[1];
    CHECK(parent > 0 && waitpid(parent, NULL, 0) == parent);
}

Test(moves, a_process_that_is_not_the_daemons_is_never_moved) {
    AUTO_FREE char *v1 = hierarchy_own_cgroup(TREE_MEMORY, &(struct wb_error){ 0 });
    AUTO_FREE char *leaf = xasprintf("%s/warmbox-daemon", places[0]);
    leave_a_stranger();
    struct wb_error outcome = rig_open();
    CHECK(access(leaf, F_OK) < 0);
    if (v1) /* there, a cgroup may hold processes and have limited children too */
        CHECK_OK(outcome);
    else
        CHECK(!rig.provider && strstr(outcome.message, "Delegate=yes"));
}
