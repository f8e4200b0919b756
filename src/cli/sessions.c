/* The commands create, ls, show and rm. */
#include <stdio.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "loop/json.h"

json_t *cli_claim_request(const struct invocation *call) {
    json_t *request = json_object(), *limits = json_object();
    invocation_copy(call, OPTION_TEMPLATE, request, "template");
    invocation_copy(call, OPTION_PROVIDER, request, "provider");
    invocation_copy(call, OPTION_ENV, request, "env");
    invocation_copy(call, OPTION_LABEL, request, "labels");
    invocation_copy(call, OPTION_WAIT, request, "wait");
    invocation_copy(call, OPTION_EXPIRES_IN, request, "expires_in");
    for (unsigned cap = 0; cap < WB_CAP_COUNT; cap++)
        invocation_copy(call, OPTION_CAPS + cap, limits, wb_caps[cap].name);
    json_object_set_new(request, "limits", limits);
    return request;
}

int cli_create(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    json_auto_t *request = cli_claim_request(call);
    json_auto_t *session =
        remote_call(client, "POST", "/v1/sessions", request, REMOTE_PATIENT, err);
    if (!session)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(session);
    else
        print_line(json_object_get(session, "id"));
    return 0;
}

static json_t *fetch_page(struct http_client *client, const struct invocation *call,
                          const char *cursor, struct wb_error *err) {
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, "/v1/sessions?limit=1000");
    remote_add_query(&path, "state", invocation_text(call, OPTION_STATE));
    remote_add_query(&path, "cursor", cursor);
    const char *key;
    json_t *value;
    json_object_foreach(call->options[OPTION_LABEL], key, value) {
        AUTO_FREE char *label = xasprintf("%s=%s", key, json_string_value(value));
        remote_add_query(&path, "label", label);
    }
    return remote_call(client, "GET", path.data, NULL, REMOTE_PROMPT_MS, err);
}

/* Every session that the options select. */
static json_t *fetch_sessions(struct http_client *client, const struct invocation *call,
                              struct wb_error *err) {
    json_auto_t *sessions = json_array();
    json_auto_t *cursor = NULL;
    do {
        json_auto_t *page = fetch_page(client, call, json_string_value(cursor), err);
        if (!page)
            return NULL;
        json_array_extend(sessions, json_object_get(page, "sessions"));
        json_decref(cursor);
        cursor = json_incref(json_object_get(page, "next_cursor"));
    } while (json_is_string(cursor));
    return json_incref(sessions);
}

static json_t *ids_of(const json_t *sessions) {
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(sessions); i++)
        json_array_append(ids, json_object_get(json_array_get(sessions, i), "id"));
    return ids;
}

static void print_ids(const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++)
        print_line(json_array_get(ids, i));
}

int cli_ls(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    json_auto_t *sessions = client ? fetch_sessions(client, call, err) : NULL;
    if (!sessions)
        return -1;
    if (call->options[OPTION_JSON]) {
        json_auto_t *reply = json_pack("{sO}", "sessions", sessions);
        print_json(reply);
    } else if (call->options[OPTION_QUIET]) {
        json_auto_t *ids = ids_of(sessions);
        print_ids(ids);
    } else {
        bool ended = *remote_text(json_array_get(sessions, 0), "end_reason");
        print_table(sessions, PRINT_FIELDS("id", "state", "template", "provider", "created_at",
                                           ended ? "end_reason" : "expires_at", "labels"));
    }
    return 0;
}

static void print_fields(json_t *object) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        AUTO_BUFFER struct buffer name = { 0 };
        print_escape(&name, key);
        printf("%-16s ", buffer_text(&name));
        print_line(value);
    }
}

int cli_show(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    AUTO_FREE char *path = remote_session_path(call->operands[0], "");
    json_auto_t *session = remote_call(client, "GET", path, NULL, REMOTE_PROMPT_MS, err);
    if (!session)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(session);
    else
        print_fields(session);
    return 0;
}

static json_t *ids_to_delete(struct http_client *client, const struct invocation *call,
                             struct wb_error *err) {
    if (call->options[OPTION_LABEL]) {
        json_auto_t *sessions = fetch_sessions(client, call, err);
        return sessions ? ids_of(sessions) : NULL;
    }
    json_t *ids = json_array();
    for (int i = 0; i < call->operand_count; i++)
        json_array_append_new(ids, json_text(call->operands[i]));
    return ids;
}

/* Goes on past a refusal, but not past a daemon that is not there. Returns the ids that went. */
static json_t *delete_all(struct http_client *client, const json_t *ids) {
    json_t *deleted = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        AUTO_FREE char *path = remote_session_path(id, "");
        struct wb_error err;
        if (remote_tell(client, "DELETE", path, NULL, &err) == 0) {
            json_array_append(deleted, json_array_get(ids, i));
            continue;
        }
        print_complaint("%s: %s", id, err.message);
        if (err.code == WB_UNAVAILABLE || err.code == WB_UNAUTHORIZED ||
            err.code == WB_OUTCOME_UNKNOWN)
            break;
    }
    return deleted;
}

int cli_rm(const struct invocation *call, struct wb_error *err) {
    if ((call->operand_count > 0) == (call->options[OPTION_LABEL] != NULL)) {
        print_complaint("expected either ids or --label; see `warmbox rm --help`");
        return EXIT_USAGE;
    }
    AUTO_CLIENT struct http_client *client = remote_find(err);
    json_auto_t *ids = client ? ids_to_delete(client, call, err) : NULL;
    if (!ids)
        return -1;
    json_t *deleted = delete_all(client, ids);
    json_auto_t *result = json_pack("{so}", "deleted", deleted);
    if (call->options[OPTION_JSON])
        print_json(result);
    else if (call->options[OPTION_LABEL])
        print_ids(deleted);
    return json_array_size(deleted) == json_array_size(ids) ? EXIT_SUCCESS : EXIT_FAILURE;
}
