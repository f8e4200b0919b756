/* The commands create, ls and show. */
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "tenants/tenants.h"

/* Makes the section only if the option was given. */
static void copy_into(const struct invocation *call, enum option_id id, json_t *request,
                      const char *section, const char *field) {
    if (call->options[id] && !json_object_get(request, section))
        json_object_set_new(request, section, json_object());
    invocation_copy(call, id, json_object_get(request, section), field);
}

static void copy_gates(const struct invocation *call, json_t *request) {
    invocation_copy(call, OPTION_ALLOW, request, "egress");
    invocation_copy(call, OPTION_CREDENTIAL, request, "credentials");
    invocation_copy(call, OPTION_SECRET, request, "secrets");
    if (call->options[OPTION_NO_EGRESS])
        json_object_set_new(request, "egress", json_array());
    if (call->options[OPTION_NO_CREDENTIALS])
        json_object_set_new(request, "credentials", json_array());
}

json_t *cli_claim_request(const struct invocation *call) {
    json_t *request = json_object();
    invocation_copy(call, OPTION_TEMPLATE, request, "template");
    invocation_copy(call, OPTION_PROVIDER, request, "provider");
    invocation_copy(call, OPTION_ENV, request, "env");
    invocation_copy(call, OPTION_LABEL, request, "labels");
    invocation_copy(call, OPTION_WAIT, request, "wait");
    invocation_copy(call, OPTION_EXPIRES_IN, request, "expires_in");
    invocation_copy(call, OPTION_TENANT, request, "tenant");
    copy_gates(call, request);
    for (unsigned cap = 0; cap < WB_CAP_COUNT; cap++)
        copy_into(call, OPTION_CAPS + cap, request, "limits", wb_caps[cap].name);
    copy_into(call, OPTION_SUSPEND_AFTER, request, "idle", "suspend");
    copy_into(call, OPTION_HIBERNATE_AFTER, request, "idle", "hibernate");
    copy_into(call, OPTION_CHECKPOINT, request, "checkpoint", "when");
    copy_into(call, OPTION_KEEP, request, "checkpoint", "keep");
    copy_into(call, OPTION_EXCLUDE, request, "checkpoint", "exclude");
    copy_into(call, OPTION_RETAIN, request, "checkpoint", "retain");
    return request;
}

int cli_print_made(const struct invocation *call, const json_t *made) {
    if (call->options[OPTION_JSON])
        print_json(made);
    else
        print_line(json_object_get(made, "id"));
    return 0;
}

bool cli_print_plain(const struct invocation *call, const char *name, json_t *rows) {
    if (call->options[OPTION_JSON]) {
        json_auto_t *reply = json_pack("{sO}", name, rows);
        print_json(reply);
    } else if (call->options[OPTION_QUIET]) {
        for (size_t i = 0; i < json_array_size(rows); i++)
            print_line(json_object_get(json_array_get(rows, i), "id"));
    }
    return call->options[OPTION_JSON] || call->options[OPTION_QUIET];
}

int cli_create(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    json_auto_t *request = cli_claim_request(call);
    json_auto_t *session =
        remote_call(client, "POST", "/v1/sessions", request, REMOTE_PATIENT, err);
    return session ? cli_print_made(call, session) : -1;
}

static bool any_differs(const json_t *sessions, const char *field, const char *usual) {
    for (size_t i = 0; i < json_array_size(sessions); i++)
        if (!text_equal(remote_text(json_array_get(sessions, i), field), usual))
            return true;
    return false;
}

static void print_sessions(const json_t *sessions) {
    bool ended = any_differs(sessions, "end_reason", "");
    const char *fields[11] = {
        "id",       "state",      ended ? "end_reason" : "generation",    "template",
        "provider", "created_at", ended ? "retained_until" : "expires_at"
    };
    size_t count = 7;
    if (any_differs(sessions, "tenant", DEFAULT_TENANT))
        fields[count++] = "tenant";
    fields[count++] = "labels";
    if (any_differs(sessions, "save_error", ""))
        fields[count] = "save_error";
    print_table(sessions, fields);
}

int cli_ls(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    json_auto_t *sessions = client ? selection_fetch(client, call, err) : NULL;
    if (!sessions)
        return -1;
    if (!cli_print_plain(call, "sessions", sessions))
        print_sessions(sessions);
    return 0;
}

static void print_fields(json_t *object) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        AUTO_BUFFER struct buffer name = { 0 };
        print_escape(&name, key);
        printf("%-17s ", buffer_text(&name));
        print_line(value);
    }
}

int cli_show(const struct invocation *call, struct wb_error *err) {
    json_auto_t *session = remote_ask("GET", call->operands[0], "", NULL, err);
    if (!session)
        return -1;
    if (call->options[OPTION_JSON])
        print_json(session);
    else
        print_fields(session);
    return 0;
}
