/* The commands that act on many sessions: rm, suspend, hibernate and resume. */
#include "base/memory.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "loop/json.h"

struct action {
    const char *command;
    const char *method, *route;
    long timeout_ms;
    const char *report; /* the list that --json prints: of replies, or of ids for empty ones */
};

static json_t *select_ids(struct http_client *client, const struct invocation *call,
                          struct wb_error *err) {
    json_auto_t *sessions =
        call->options[OPTION_LABEL] ? selection_fetch(client, call, err) : json_array();
    if (!sessions)
        return NULL;
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(sessions); i++)
        json_array_append(ids, json_object_get(json_array_get(sessions, i), "id"));
    for (int i = 0; i < call->operand_count; i++)
        json_array_append_new(ids, json_text(call->operands[i]));
    return ids;
}

/* Goes on past a refusal, but not past a daemon that is not there. Returns a result for each
 * session that it worked on. */
static json_t *act_on_each(struct http_client *client, const struct invocation *call,
                           const struct action *action, const json_t *ids) {
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *id = json_array_get(ids, i);
        AUTO_FREE char *path = remote_session_path(json_string_value(id), action->route);
        struct wb_error err;
        json_auto_t *reply =
            remote_call(client, action->method, path, NULL, action->timeout_ms, &err);
        if (reply) {
            json_array_append(results, json_is_null(reply) ? id : reply);
            if (call->options[OPTION_LABEL] && !call->options[OPTION_JSON])
                print_line(id);
            continue;
        }
        print_complaint("%s: %s", json_string_value(id), err.message);
        if (err.code == WB_UNAVAILABLE || err.code == WB_UNAUTHORIZED ||
            err.code == WB_OUTCOME_UNKNOWN)
            break;
    }
    return results;
}

static int act(const struct invocation *call, const struct action *action, struct wb_error *err) {
    if ((call->operand_count > 0) == (call->options[OPTION_LABEL] != NULL)) {
        print_complaint("expected either ids or --label; see `warmbox %s --help`", action->command);
        return EXIT_USAGE;
    }
    AUTO_CLIENT struct http_client *client = remote_find(err);
    json_auto_t *ids = client ? select_ids(client, call, err) : NULL;
    if (!ids)
        return -1;
    json_t *results = act_on_each(client, call, action, ids);
    json_auto_t *report = json_pack("{so}", action->report, results);
    if (call->options[OPTION_JSON])
        print_json(report);
    return json_array_size(results) == json_array_size(ids) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cli_rm(const struct invocation *call, struct wb_error *err) {
    return act(call, &(struct action){ "rm", "DELETE", "", REMOTE_PROMPT_MS, "deleted" }, err);
}

/* Each of these has a route of its own name. */
static int move(const struct invocation *call, const char *route, struct wb_error *err) {
    return act(call, &(struct action){ route + 1, "POST", route, REMOTE_PATIENT, "sessions" }, err);
}

int cli_suspend(const struct invocation *call, struct wb_error *err) {
    return move(call, "/suspend", err);
}

int cli_hibernate(const struct invocation *call, struct wb_error *err) {
    return move(call, "/hibernate", err);
}

int cli_resume(const struct invocation *call, struct wb_error *err) {
    return move(call, "/resume", err);
}
