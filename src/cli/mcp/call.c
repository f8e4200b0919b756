#include "cli/mcp/call.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/fields.h"
#include "base/memory.h"
#include "cli/outcome.h"
#include "cli/remote.h"
#include "loop/json.h"

#define MAX_OFFSET (UINT64_C(1) << 53) /* what a JSON number holds exactly */

bool mcp_is_canceled(const struct mcp_call *call) {
    return poll(&(struct pollfd){ .fd = call->cancel_fd, .events = POLLIN }, 1, 0) > 0;
}

/* The daemon is looked for at each call, so the server may start before it does. */
char *mcp_path(struct mcp_call *call, const char *route, struct wb_error *err) {
    if (!call->client && !(call->client = remote_find(err)))
        return NULL;
    http_client_cancel_on(call->client, call->cancel_fd);
    const char *id = mcp_session_open(call->session, call->client, err);
    if (id && !mcp_is_canceled(call))
        return remote_session_path(id, route);
    if (id)
        wb_fail(err, WB_UNAVAILABLE, "the call was cancelled");
    return NULL;
}

json_t *mcp_ask(struct mcp_call *call, const char *method, const char *route, const json_t *body,
                struct wb_error *err) {
    AUTO_FREE char *path = mcp_path(call, route, err);
    return path ? remote_call(call->client, method, path, body, REMOTE_PATIENT, err) : NULL;
}

void mcp_note(struct mcp_call *call, const char *format, ...) {
    char note[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(note, sizeof note, format, args);
    va_end(args);
    bool mid_line = call->text.size > 0 && call->text.data[call->text.size - 1] != '\n';
    buffer_printf(&call->text, "%s[%s]\n", mid_line ? "\n" : "", note);
}

void mcp_note_unsaved(struct mcp_call *call, const json_t *reply) {
    AUTO_FREE char *cause = outcome_save_error(call->client, call->session->id, reply);
    if (cause)
        mcp_note(call, "warning: the files are not saved, so a crash would lose changes: %s",
                 cause);
}

int mcp_read_offset(const struct mcp_call *call, const char *name, uint64_t *offset,
                    struct wb_error *err) {
    *offset = 0;
    return field_quantity(call->arguments, name, WB_UNIT_COUNT, 0, MAX_OFFSET, offset, err);
}

int mcp_show_list(struct mcp_call *call, const json_t *items,
                  void (*show)(struct buffer *out, const json_t *item), struct wb_error *err) {
    uint64_t next;
    size_t count = json_array_size(items);
    if (mcp_read_offset(call, "offset", &next, err) < 0)
        return -1;
    if (next >= count)
        mcp_note(call, "nothing to list: there are %zu entries", count);
    for (; next < count && call->text.size < MCP_PAGE_BYTES; next++) {
        show(&call->text, json_array_get(items, next));
        buffer_puts(&call->text, "\n");
    }
    if (next < count)
        mcp_note(call, "%lu more; call again with offset %lu", count - next, next);
    return 0;
}

json_t *mcp_call_finish(struct mcp_call *call) {
    json_t *content = json_array();
    if (call->block)
        json_array_append_new(content, call->block);
    if (call->text.size > 0)
        json_array_append_new(content, json_pack("{ss so}", "type", "text", "text",
                                                 json_bytes(call->text.data, call->text.size)));
    buffer_done(&call->text);
    http_client_free(call->client);
    return json_pack("{so sb}", "content", content, "isError", call->failed);
}
