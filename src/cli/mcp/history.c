/* The tools checkpoint, list_checkpoints and rollback. */
#include "base/text.h"
#include "cli/mcp/call.h"
#include "cli/print.h"
#include "cli/remote.h"

static void show_checkpoint(struct buffer *out, const json_t *checkpoint) {
    const char *name = remote_text(checkpoint, "name");
    buffer_printf(out, "%s %s %.0f files %.0f bytes ", remote_text(checkpoint, "id"),
                  remote_text(checkpoint, "created_at"), remote_number(checkpoint, "files"),
                  remote_number(checkpoint, "bytes"));
    print_escape(out, *name ? name : "(automatic)");
}

/* It always gets a name: without one, the saves of the next few calls would push it out. */
int mcp_checkpoint(struct mcp_call *call, struct wb_error *err) {
    char digits[9];
    text_random(digits, sizeof digits - 1);
    json_auto_t *request = json_copy(call->arguments);
    const json_t *name = json_object_get(request, "name");
    if (!name || json_is_null(name))
        json_object_set_new(request, "name", json_sprintf("mcp-%s", digits));
    json_auto_t *checkpoint = mcp_ask(call, "POST", "/checkpoints", request, err);
    if (!checkpoint)
        return -1;
    show_checkpoint(&call->text, checkpoint);
    return 0;
}

int mcp_list_checkpoints(struct mcp_call *call, struct wb_error *err) {
    json_auto_t *reply = mcp_ask(call, "GET", "/checkpoints", NULL, err);
    return reply ? mcp_show_list(call, json_object_get(reply, "checkpoints"), show_checkpoint, err)
                 : -1;
}

int mcp_rollback(struct mcp_call *call, struct wb_error *err) {
    json_auto_t *session = mcp_ask(call, "POST", "/rollback", call->arguments, err);
    if (!session)
        return -1;
    (void)mcp_session_has_moved_on(call->session, (uint64_t)remote_number(session, "generation"));
    mcp_note(call, "the files are as they were at %s; all processes are gone",
             remote_text(call->arguments, "checkpoint"));
    return 0;
}
