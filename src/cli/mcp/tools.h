/* tools.h: the table of tools, which gives both their schemas and the names that a call may use. */
#pragma once

#include "cli/mcp/call.h"

struct mcp_tool;

/* As `tools/list` gives them. */
json_t *mcp_tools_describe(void);
const struct mcp_tool *mcp_tool_find(const char *name, struct wb_error *err);
/* Blocks until the tool is done, and leaves its content in `call`. */
void mcp_tool_run(const struct mcp_tool *tool, struct mcp_call *call);
