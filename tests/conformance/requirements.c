/* native names the cure for what a host lacks. The host here is a user namespace of the test's own,
 * where nobody is the real root and where sysctls can be set without harm. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "conformance/rig.h"
#include "providers/providers.h"

static void note_failure(const struct finding *finding, void *data) {
    if (finding->level == FINDING_FAILURE)
        dprintf(*(int *)data, "%s: %s\n", finding->subject, finding->detail);
}

static _Noreturn void examine_poor_host(int out) {
    const struct provider_config config = { .name = "n",
                                            .type = "native",
                                            .storage = STORAGE_DISK };
    const struct wb_provider_context context = { .state_dir = "/nonexistent", .deployment = "0" };
    struct wb_error refusal;
    if (unshare(CLONE_NEWUSER) < 0 ||
        file_write(AT_FDCWD, "/proc/sys/user/max_user_namespaces", "0") < 0)
        _exit(1);
    providers_examine(&config, note_failure, &out);
    if (!providers_open(&context, &config, &refusal))
        dprintf(out, "open: %s\n", refusal.message);
    _exit(0);
}

Test(requirements, examining_reports_each_lack_and_opening_stops_at_the_first) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        examine_poor_host(ends[1]);
    (void)close(ends[1]);
    char said[4096] = "";
    cr_assert_gt(fd_read_all(ends[0], said, sizeof said - 1), 0);
    cr_assert_eq(waitpid(child, NULL, 0), child);

    cr_assert(strstr(said, "namespaces: user namespaces cannot be used"), "%s", said);
    cr_assert(strstr(said, "storage: volumes on disk need root: run warmbox as root"), "%s", said);
    const char *opening = strstr(said, "open: ");
    cr_assert(opening && strstr(opening, "raise the sysctl user.max_user_namespaces"), "%s", said);
}
