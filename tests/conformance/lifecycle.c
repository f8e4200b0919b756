/* Sandboxes are listed while they exist, and leave nothing when destroyed. */
#include <signal.h>

#include "base/memory.h"
#include "base/text.h"
#include "conformance/client.h"
#include "conformance/traces.h"

static struct client *claim_with_sleeper(void) {
    struct client *client = client_claim();
    CHECK_PRINTS(client, "setsid " SLEEPER " &", "");
    AWAIT(client_sleepers(client) == 1);
    return client;
}

Conformance(lifecycle, destroy_is_idempotent_and_takes_only_its_own_sandbox, ANY) {
    struct client *doomed = client_claim();
    struct client *spared = client_claim();
    CHECK(rig_listed(doomed->sandbox.id) == 1 && rig_listed(NULL) == 2);
    CHECK_OK(rig_destroy(doomed->sandbox.id));
    CHECK_OK(rig_destroy(doomed->sandbox.id));
    CHECK_OK(rig_destroy(rig_name().id));
    AWAIT(doomed->broken);
    CHECK_CODE(rig_attach(&doomed->sandbox, NULL), WB_GONE);
    CHECK(rig_listed(spared->sandbox.id) == 1 && rig_listed(NULL) == 1);
    CHECK_PRINTS(spared, "echo alive", "alive\n");
}

Conformance(lifecycle, nothing_is_left_of_a_frozen_sandbox_with_awkward_files, ANY) {
    struct client *client = claim_with_sleeper();
    CHECK_PRINTS(client,
                 "mkdir -p shut/in && mkfifo shut/in/fifo && ln -s .. up && chmod 0 shut/in shut &&"
                 "python3 -c 'import os\n"
                 "for _ in range(1500): os.mkdir(\"deep\"); os.chdir(\"deep\")' && chmod 0 .",
                 "");
    client_lease(client, 0, HOUR_MS);
    CHECK_OK(rig_destroy(client->sandbox.id));
    traces_check_none(client->sandbox.id);
    rig_close();
    CHECK(traces_named(rig.deployment) == 0);
}

Conformance(lifecycle, a_reopened_provider_finds_its_sandboxes_and_destroys_them, ANY) {
    struct client *before = claim_with_sleeper();
    client_detach(before);
    rig_close();
    CHECK_OK(rig_open());

    struct client *after = client_rival(before);
    CHECK(rig_listed(after->sandbox.id) == 1);
    CHECK(client_attach(after, 2)->claimed);
    CHECK(client_sleepers(after) == 1);
    CHECK_OK(rig_destroy(after->sandbox.id));
    traces_check_none(after->sandbox.id);
}

static size_t ops_left;

static void count_down(struct wb_provider_op *op) {
    (void)op;
    ops_left--;
}

Conformance(lifecycle, many_operations_at_once_all_complete, ANY) {
    enum { COUNT = 12 };
    static struct wb_provider_op ops[COUNT];
    static struct wb_sandbox sandboxes[COUNT];
    static struct wb_sandbox_spec spec;
    spec.limits = rig.limits;
    TEXT_COPY(spec.image, rig.image.id);
    for (ops_left = 0; ops_left < COUNT; ops_left++) {
        ops[ops_left].done = count_down;
        sandboxes[ops_left] = rig_name();
        rig.provider->vtable->create(rig.provider, &ops[ops_left], &sandboxes[ops_left], &spec);
    }
    AWAIT(ops_left == 0);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_OK(ops[i].error);
        CHECK_OK(rig_attach(&sandboxes[i], NULL));
    }
    for (; ops_left < COUNT; ops_left++)
        rig.provider->vtable->destroy(rig.provider, &ops[ops_left], &sandboxes[ops_left]);
    AWAIT(ops_left == 0);
    CHECK(rig_listed(NULL) == 0);
}

Conformance(lifecycle, a_killed_agent_is_gone_is_reaped_and_can_be_destroyed, HAS_PID) {
    struct client *client = claim_with_sleeper();
    struct client *neighbour = client_claim();
    struct call *spared = client_start(neighbour, "read -r word; echo $word",
                                       (struct job_spec){ .open_input = true });
    pid_t agent = client->sandbox.pid;
    CHECK(agent > 1 && traces_named(client->sandbox.id) > 0);
    CHECK(kill(agent, SIGKILL) == 0);
    AWAIT(client->broken && kill(agent, 0) < 0);
    CHECK_CODE(rig_attach(&client->sandbox, NULL), WB_GONE);
    CHECK_OK(rig_destroy(client->sandbox.id));
    (void)channel_write(spared->channel, "alive\n", 6);
    call_await_text(spared, "alive");
    CHECK_OK(rig_destroy(neighbour->sandbox.id));
    traces_check_none(client->sandbox.id);
}
