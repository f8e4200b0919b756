#include "providers/local/local.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"
#include "config/config.h"
#include "providers/host/headroom.h"
#include "providers/host/host.h"
#include "providers/host/launcher.h"
#include "providers/host/patience.h"
#include "providers/host/sandbox_dir.h"
#include "providers/local/strays.h"
#include "wire/entry.h"

#define GRACE_MS (10 * SECOND_MS) /* for the agent to end its commands */

struct plan {
    const char *id;
    int program, dir, socket;
};

static pid_t fork_plainly(void *data, struct wb_error *err) {
    (void)data;
    pid_t pid = fork();
    return pid < 0 ? wb_fail_errno(err, "start the agent") : pid;
}

static int make_roots(void) {
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++) {
        AUTO_FD int root = folder_open(AT_FDCWD, entry_volume_roots[i].path, 0700);
        if (root < 0 || fchmod(root, entry_volume_roots[i].mode) < 0)
            return -1;
    }
    return 0;
}

static int become_agent(void *data, struct wb_error *err) {
    const struct plan *plan = data;
    AUTO_FREE char *path = fchdir(plan->dir) < 0 ? NULL : getcwd(NULL, 0);
    if (!path || make_roots() < 0 || chdir("workspace") < 0)
        return wb_fail_errno(err, "make the workspace");
    const struct passwd *account = getpwuid(geteuid());
    AUTO_FREE char *home = xasprintf("HOME=%s/home/user", path);
    AUTO_FREE char *tmp = xasprintf("TMPDIR=%s/tmp", path);
    AUTO_FREE char *user = xasprintf("USER=%s", account ? account->pw_name : "user");
    AUTO_FREE char *brand = strays_brand(plan->id);
    char *env[] = { LAUNCHER_PATH, LAUNCHER_LANG, home, tmp, user, brand, NULL };
    return launcher_exec(&(struct launcher){ 0 }, plan->program, plan->socket, env, err);
}

static int build(const struct workshop *shop, struct errand *errand, struct wb_error *err) {
    static const struct launcher_steps steps = { fork_plainly, become_agent };
    AUTO_FD int dir = sandbox_dir_make(shop->sandboxes, errand->sandbox.id, err);
    AUTO_FD int socket = dir < 0 ? -1 : sandbox_dir_bind(shop->sandboxes, errand->sandbox.id, err);
    if (socket < 0)
        return -1;
    struct plan plan = {
        .id = errand->sandbox.id, .program = shop->agent, .dir = dir, .socket = socket
    };
    pid_t pid = launcher_start(&steps, &plan, err);
    if (pid < 0)
        return -1;
    errand->sandbox.pid = pid;
    return 0;
}

const struct spawner_role local_role = { .run = build };

/* Only the agent knows all its descendants, so it is asked before it is forced. */
static int demolish(const struct demolition *demolition, struct wb_error *err) {
    int agent = demolition->agent;
    if (agent < 0)
        return strays_kill(demolition->id, demolition->deadline_ms, err);
    (void)pidfd_send_signal(agent, SIGTERM, NULL, 0);
    (void)pidfd_send_signal(agent, SIGCONT, NULL, 0);
    if (patience_await_exit(agent, clock_steady_ms() + GRACE_MS))
        return 0;
    (void)pidfd_send_signal(agent, SIGKILL, NULL, 0);
    if (patience_await_exit(agent, demolition->deadline_ms))
        return strays_kill(demolition->id, demolition->deadline_ms, err);
    return wb_fail(err, WB_SYSTEM, "the agent has been killed, but has not ended");
}

static void local_close(struct wb_provider *provider) {
    struct host *host = CONTAINER_OF(provider, struct host, provider);
    host_done(host);
    free(host);
}

static const struct wb_provider_vtable vtable = {
    .create = host_create,
    .attach = host_attach,
    .destroy = host_destroy,
    .list = host_list,
    .headroom = headroom_of_host,
    .close = local_close,
};

struct wb_provider *local_open(const struct wb_provider_context *context,
                               const struct provider_config *config, struct wb_error *err) {
    AUTO_FD int agent = launcher_load_agent(err);
    if (agent < 0)
        return NULL;
    struct host *host = NEW(struct host);
    host->provider.vtable = &vtable;
    host->demolish = demolish;
    if (host_init(host, context, "local", config->name, err) == 0)
        return &host->provider;
    local_close(&host->provider);
    return NULL;
}

void local_examine(const struct provider_config *config,
                   void (*report)(const struct finding *finding, void *data), void *data) {
    (void)config;
    struct wb_error err;
    AUTO_FD int agent = launcher_load_agent(&err);
    if (agent < 0)
        report(&(struct finding){ FINDING_FAILURE, "agent", err.message }, data);
    report(&(struct finding){ FINDING_WARNING, "isolation",
                              "none, and no cap on cpu, memory, pids or disk: commands can do "
                              "whatever the daemon's user can; use native outside development" },
           data);
}
