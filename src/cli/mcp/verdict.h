/* verdict.h: how a command stands, in words that tell a model what to do next. */
#pragma once

#include "cli/mcp/call.h"

/* Notes that, and whatever else an Exec reveals. Returns whether the command has failed. */
bool verdict_note(struct mcp_call *call, const json_t *exec);
