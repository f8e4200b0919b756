/* Asks what the gates would say to a command. */
#include <ctype.h>
#include <string.h>

#include "api/gate_fields.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_TARGETS 256
#define URL_ENDS " \t\r\n\"'`<>|;()\\" /* in a shell's words */

static void intent_free(void *state) {
    struct intent *intent = state;
    strings_done(&intent->env);
    strings_done(&intent->credentials);
    strings_done(&intent->targets);
    free(intent);
}

static int add_target(struct intent *intent, const char *method, const char *target,
                      struct wb_error *err) {
    if (intent->targets.count / 2 == MAX_TARGETS)
        return wb_fail(err, WB_TOO_LARGE, "more than %d URLs and hosts in all", MAX_TARGETS);
    char *upper = xstrdup(method);
    for (char *at = upper; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    strings_push(&intent->targets, upper);
    strings_push(&intent->targets, xstrdup(target));
    return 0;
}

static int read_target(struct intent *intent, json_t *entry, struct wb_error *err) {
    const char *method = "", *url = NULL;
    if (json_is_string(entry))
        return field_check_text(entry, err) < 0
                   ? -1
                   : add_target(intent, method, json_string_value(entry), err);
    if (fields_check(entry, NAMES("url", "method"), err) < 0 ||
        field_text(entry, "url", &url, err) < 0 || field_text(entry, "method", &method, err) < 0)
        return -1;
    return url ? add_target(intent, method, url, err) : wb_fail(err, WB_INVALID, "give its url");
}

/* As NO_PROXY has them. */
static bool stays_inside(const char *host) {
    static const char *const inside[] = { "localhost", "127.0.0.1", "::1", "0.0.0.0", NULL };
    char name[HOST_SIZE];
    const char *rest;
    return place_parse_host(host, name, &rest, &(struct wb_error){ 0 }) == 0 &&
           text_index(name, inside) >= 0;
}

/* A program does not send a URL's user and password as a part of it. */
static int add_written_url(struct intent *intent, const char *url, struct wb_error *err) {
    const char *authority = strstr(url, "//") + 2;
    const char *login_end = memrchr(authority, '@', strcspn(authority, "/?#"));
    const char *start = login_end ? login_end + 1 : authority,
               *path = start + strcspn(start, "/?#&");
    AUTO_FREE char *host = xstrndup(start, (size_t)(path - start));
    AUTO_FREE char *bare =
        xasprintf("%.*s%s%s", (int)(authority - url), url, host, *path == '&' ? "" : path);
    return stays_inside(host) ? 0 : add_target(intent, "", bare, err);
}

static int read_command(struct intent *intent, struct wb_error *err) {
    for (const char *at = intent->command; at && *at; at++) {
        if (strncasecmp(at, "http://", 7) != 0 && strncasecmp(at, "https://", 8) != 0)
            continue;
        AUTO_FREE char *url = xstrndup(at, strcspn(at, URL_ENDS));
        if (add_written_url(intent, url, err) < 0)
            return wb_explain(err, "command");
        at += strlen(url) - 1;
    }
    return 0;
}

static int read_intent(json_t *body, struct intent *intent, struct wb_error *err) {
    json_t *targets = field(body, "egress"), *entry;
    if (fields_check(body, NAMES("session", "template", "command", "env", "credentials", "egress"),
                     err) < 0 ||
        field_text(body, "command", &intent->command, err) < 0 ||
        field_env(body, "env", &intent->env, err) < 0 ||
        field_credentials(body, &intent->credentials, err) < 0)
        return -1;
    if (targets && !json_is_array(targets))
        return wb_fail(err, WB_INVALID, "egress: it must be a list of URLs and hosts");
    size_t i;
    json_array_foreach(targets, i, entry)
        if (read_target(intent, entry, err) < 0)
            return wb_explain(err, "egress[%zu]", i);
    return read_command(intent, err);
}

static void judge_for_session(struct call *call) {
    call_reply(call, 200, engine_judge(call->api->engine, call->record, call->state));
}

static void look_at_session(struct call *call) {
    call_use_session(call, USE_TO_LOOK, judge_for_session);
}

static void judge_for_template(struct call *call, const char *template) {
    struct engine *engine = call->api->engine;
    struct session_record record = { 0 };
    struct wb_error err;
    if (call_check_template(call, template, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    TEXT_COPY(record.template, template);
    call_reply(call, 200, engine_judge(engine, &record, call->state));
}

void v1_verdict(struct call *call) {
    const char *session = NULL, *template = NULL;
    struct wb_error err;
    call->state = NEW(struct intent);
    call->free_state = intent_free;
    if (read_intent(call->json, call->state, &err) < 0 ||
        field_text(call->json, "session", &session, &err) < 0 ||
        field_text(call->json, "template", &template, &err) < 0) {
        call_fail(call, &err);
    } else if (session && template) {
        call_refuse(call, 400, "invalid", "give either session or template");
    } else if (session) {
        TEXT_COPY(call->session_id, session);
        call_check_owner(call, look_at_session);
    } else {
        judge_for_template(call, template ? template : "default");
    }
}
