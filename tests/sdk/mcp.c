/* `warmbox mcp`, with the MCP SDK's client. Each test is a function of mcp.mjs. */
#include "sdk.h"

#define SCENE(name) NODE("tests/sdk/mcp.mjs", name)

E2E(mcp, tools_run_commands_handle_files_and_roll_back) {
    SERVE(.template = POOL_OF(1) ", egress: [a.test, b.test]");
    SCENE("tools");
}

E2E(mcp, a_given_session_outlives_cancels_crashes_and_the_server) {
    SERVE();
    SCENE("givenSession");
}

E2E(mcp, its_own_session_goes_however_it_ends) {
    SERVE();
    SCENE("endings");
}

E2E(mcp, bad_lines_are_refused_by_id_and_claim_nothing) {
    SERVE(.template = NO_POOL);
    SCENE("protocol");
    EXPECT_JSON(get("/v1/events"), "{'events': []}");
    const struct outcome *mixed = cli(ARGV("mcp", "--session", "s-1", "-t", "other"));
    EXPECT_EXIT(mixed, 2);
    EXPECT_TEXT(mixed->err.data, "--template is for a new session");
}
