/* The E2B client of the OpenAI Agents SDK, under a scripted model. */
#include "sdk.h"

E2E(openai, agents_work_in_sandboxes_that_are_saved_paused_and_cleaned_up) {
    SERVE();
    NODE("tests/sdk/openai.mjs");
    EXPECT_JSON(get("/v1/sessions"), "{'sessions': []}");
    await_empty_store();
}
