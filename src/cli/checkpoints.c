/* The commands checkpoint, checkpoints, rm-checkpoint, rollback and fork. */
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"

/* Posts what the options ask for to the session, with the second operand, if any, as `field`. */
static json_t *post(const struct invocation *call, const char *route, const char *field,
                    struct wb_error *err) {
    json_auto_t *request = cli_claim_request(call);
    const char *name = call->operands[1];
    if (name && json_object_set_new(request, field, json_string(name)) < 0) {
        wb_fail(err, WB_INVALID, "the checkpoint's name is not UTF-8 text");
        return NULL;
    }
    return remote_ask("POST", call->operands[0], route, request, err);
}

int cli_checkpoint(const struct invocation *call, struct wb_error *err) {
    json_auto_t *checkpoint = post(call, "/checkpoints", "name", err);
    return checkpoint ? cli_print_made(call, checkpoint) : -1;
}

int cli_checkpoints(const struct invocation *call, struct wb_error *err) {
    json_auto_t *reply = remote_ask("GET", call->operands[0], "/checkpoints", NULL, err);
    if (!reply)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(reply);
    else
        print_table(json_object_get(reply, "checkpoints"),
                    PRINT_FIELDS("id", "created_at", "files", "bytes", "name"));
    return 0;
}

int cli_rm_checkpoint(const struct invocation *call, struct wb_error *err) {
    const char *session = call->operands[0], *wanted = call->operands[1];
    json_auto_t *reply = remote_ask("GET", session, "/checkpoints", NULL, err);
    if (!reply)
        return -1;
    size_t i;
    const json_t *each;
    json_array_foreach(json_object_get(reply, "checkpoints"), i, each) {
        const char *id = remote_text(each, "id");
        if (!text_equal(wanted, id) &&
            !text_equal(wanted, json_string_value(json_object_get(each, "name"))))
            continue;
        AUTO_FREE char *route = xasprintf("/checkpoints/%s", id);
        json_auto_t *deleted = remote_ask("DELETE", session, route, NULL, err);
        return deleted ? 0 : -1;
    }
    return wb_fail(err, WB_NOT_FOUND, "the session has no checkpoint \"%.200s\"", wanted);
}

int cli_rollback(const struct invocation *call, struct wb_error *err) {
    json_auto_t *session = post(call, "/rollback", "checkpoint", err);
    if (session && call->options[OPTION_JSON])
        print_json(session);
    return session ? 0 : -1;
}

int cli_fork(const struct invocation *call, struct wb_error *err) {
    json_auto_t *session = post(call, "/fork", "checkpoint", err);
    return session ? cli_print_made(call, session) : -1;
}
