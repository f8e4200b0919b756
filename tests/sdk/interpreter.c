/* @e2b/code-interpreter, on the example config. */
#include "sdk.h"

#define EXAMPLE REPOSITORY "/deploy/code-interpreter"

/* One sandbox, which sleeps soon and is quick to fill. */
#define CHANGES                                                                                    \
    "s/pool: .*/pool: {min: 1, max: 1}/; s/idle: {/&suspend: 500ms, /; "                           \
    "s/memory: 1GiB/memory: 512MiB, disk: 64MiB/"

E2E(interpreter, the_example_runs_code_for_the_sdk) {
    CONFIGURE(.template = NO_POOL);
    on_host(format("cd '%1$s' && cp -r '%2$s' . && sed -i '/^templates:/d' '%3$s' && "
                   "sed '" CHANGES "' '%2$s.yaml' >>'%3$s'",
                   warmbox->folder, EXAMPLE, warmbox->config_path));
    daemon_start(warmbox);
    await_full_pools();
    NODE("tests/sdk/interpreter.mjs");
}
