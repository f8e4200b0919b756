/* call.h: one call of a tool. It has a thread of its own, so a tool may block. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "cli/mcp/session.h"

/* How much a result holds of a file, a list or a stream, unless more is asked for. */
#define MCP_PAGE_BYTES (32 * KIB)
#define MCP_MAX_READ_BYTES MIB
#define MCP_MAX_WAIT_SECONDS 600

struct mcp_call {
    json_t *arguments; /* an object, with only the tool's names, and all that it requires */
    struct mcp_session *session;
    /* Eventfds. The first is raised when the result is no longer wanted. The second is raised at
     * the very end, so it is for the requests that must follow a cancel. */
    int cancel_fd, stop_fd;
    struct http_client *client; /* set by `mcp_path`; it gives up at `cancel_fd` */

    json_t *block;      /* the result's first content, or NULL */
    struct buffer text; /* the rest of it; any bytes */
    bool failed;
};

/* An error is added to the result's text, and makes it a failure. */
typedef int mcp_handler(struct mcp_call *call, struct wb_error *err);

mcp_handler mcp_run_command, mcp_read_output, mcp_kill_command; /* execs.c */
mcp_handler mcp_read_file, mcp_write_file, mcp_list_files;      /* files.c */
mcp_handler mcp_checkpoint, mcp_list_checkpoints, mcp_rollback; /* history.c */

bool mcp_is_canceled(const struct mcp_call *call);
/* The path of `route` under the session, which this claims if need be. The caller frees it. */
char *mcp_path(struct mcp_call *call, const char *route, struct wb_error *err);
/* One request to such a route. `body` may be NULL. */
json_t *mcp_ask(struct mcp_call *call, const char *method, const char *route, const json_t *body,
                struct wb_error *err);

/* Adds a line in brackets to the text, which sets it apart from what the sandbox said. */
__attribute__((format(printf, 2, 3))) void mcp_note(struct mcp_call *call, const char *format, ...);
/* Notes it if an Exec or an upload was not saved because saving fails. */
void mcp_note_unsaved(struct mcp_call *call, const json_t *reply);
/* Adds a page of a list, from the argument `offset` on. `show` appends one line. */
int mcp_show_list(struct mcp_call *call, const json_t *items,
                  void (*show)(struct buffer *out, const json_t *item), struct wb_error *err);
/* An argument that says where to start; 0 if it is absent. */
int mcp_read_offset(const struct mcp_call *call, const char *name, uint64_t *offset,
                    struct wb_error *err);
/* Takes the call's content, and frees the rest. */
json_t *mcp_call_finish(struct mcp_call *call);
