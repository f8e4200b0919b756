/* E2B's own SDK, old and current, and its command line. */
#include "sdk.h"

#define OTHER "other: {" NO_POOL ", limits: {command: 1s, disk: 64MiB}}"

#define WITH_BOTH_SDKS(name, script)                                                               \
    static void name##_with(const char *package) {                                                 \
        SERVE(.templates = OTHER);                                                                 \
        NODE("tests/sdk/" script, package);                                                        \
    }                                                                                              \
    E2E(e2b, name##_with_the_current_sdk) {                                                        \
        name##_with("e2b");                                                                        \
    }                                                                                              \
    E2E(e2b, name##_with_the_old_sdk) {                                                            \
        name##_with("e2b-2.45");                                                                   \
    }

WITH_BOTH_SDKS(sandboxes_live_pause_fork_and_end, "e2b_lifecycle.mjs")
WITH_BOTH_SDKS(commands_terminals_and_git_work, "e2b_processes.mjs")
WITH_BOTH_SDKS(every_file_call_works, "e2b_files.mjs")
