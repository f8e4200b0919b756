/* protocol.h: the methods of MCP. What is to be sent gathers in `output`. */
#pragma once

#include "cli/mcp/reader.h"
#include "cli/mcp/workers.h"

struct mcp_protocol {
    struct mcp_reader reader;
    struct mcp_workers workers;
    struct buffer output;
};

void mcp_protocol_init(struct mcp_protocol *protocol, struct mcp_session *session, int finished_fd);
/* No worker may be left. */
void mcp_protocol_done(struct mcp_protocol *protocol);
/* Answers the calls that have finished, and reports the progress of the others. Returns when it is
 * next due even if none finishes, on the steady clock. */
uint64_t mcp_protocol_advance(struct mcp_protocol *protocol);
