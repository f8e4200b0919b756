/* The two requests that make a session: a create and a fork. */
#include <string.h>
#include <strings.h>

#include "api/gate_fields.h"
#include "api/v1/session_view.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/exclude.h"
#include "base/memory.h"
#include "base/units.h"

#define MAX_WAIT_MS HOUR_MS

static int read_limits(json_t *given, struct wb_limits *limits, struct wb_error *err) {
    const char *names[WB_CAP_COUNT + 1] = { 0 };
    for (enum wb_cap cap = 0; cap < WB_CAP_COUNT; cap++)
        names[cap] = wb_caps[cap].name;
    if (fields_check(given, names, err) < 0)
        return -1;
    for (enum wb_cap cap = 0; cap < WB_CAP_COUNT; cap++)
        if (field_cap(given, cap, &limits->of[cap], err) < 0)
            return -1;
    return 0;
}

static int read_idle_time(const json_t *idle, const char *name, uint64_t *ms,
                          struct wb_error *err) {
    const char *word = json_string_value(field(idle, name));
    if (!word || strcasecmp(word, "never") != 0)
        return field_quantity(idle, name, WB_UNIT_MS, WB_MIN_IDLE_MS, WB_MAX_IDLE_MS, ms, err);
    *ms = NEVER;
    return 0;
}

static int read_idle(json_t *idle, struct policy_request *policy, struct wb_error *err) {
    policy->given |= (field(idle, "suspend") ? POLICY_SUSPEND : 0U) |
                     (field(idle, "hibernate") ? POLICY_HIBERNATE : 0U);
    if (fields_check(idle, NAMES("suspend", "hibernate"), err) < 0 ||
        read_idle_time(idle, "suspend", &policy->values.suspend_ms, err) < 0)
        return -1;
    return read_idle_time(idle, "hibernate", &policy->values.hibernate_ms, err);
}

static int read_when(const json_t *saving, enum wb_save_when *when, struct wb_error *err) {
    const char *word = wb_save_when_names[*when];
    if (field_text(saving, "when", &word, err) < 0)
        return -1;
    for (int i = 0; wb_save_when_names[i]; i++)
        if (strcasecmp(word, wb_save_when_names[i]) == 0) {
            *when = (enum wb_save_when)i;
            return 0;
        }
    return wb_fail(err, WB_INVALID, "when: it must be call, idle or never");
}

static int read_exclude(const json_t *given, struct strings *patterns, struct wb_error *err) {
    if (given && !json_is_array(given))
        return wb_fail(err, WB_INVALID, "exclude: it must be a list of patterns");
    if (json_array_size(given) > WB_MAX_EXCLUDES)
        return wb_fail(err, WB_TOO_LARGE, "exclude: more than %d patterns", WB_MAX_EXCLUDES);
    size_t i;
    const json_t *pattern;
    json_array_foreach(given, i, pattern) {
        if (field_check_text(pattern, err) < 0 ||
            exclude_check(json_string_value(pattern), err) < 0)
            return wb_explain(err, "exclude[%zu]", i);
        strings_push(patterns, xstrdup(json_string_value(pattern)));
    }
    return 0;
}

static int read_saving(json_t *saving, struct policy_request *policy, struct wb_error *err) {
    struct wb_policy *values = &policy->values;
    policy->given |= (field(saving, "when") ? POLICY_WHEN : 0U) |
                     (field(saving, "keep") ? POLICY_KEEP : 0U) |
                     (field(saving, "retain") ? POLICY_RETAIN : 0U) |
                     (field(saving, "exclude") ? POLICY_EXCLUDE : 0U);
    if (fields_check(saving, NAMES("when", "keep", "exclude", "retain"), err) < 0 ||
        read_when(saving, &values->when, err) < 0 ||
        field_quantity(saving, "keep", WB_UNIT_COUNT, 1, WB_MAX_KEEP, &values->keep, err) < 0 ||
        field_quantity(saving, "retain", WB_UNIT_MS, 0, WB_MAX_RETAIN_MS, &values->retain_ms, err) <
            0)
        return -1;
    return read_exclude(field(saving, "exclude"), &values->exclude, err);
}

static int read_terms(const json_t *body, struct claim_request *request, struct wb_error *err) {
    json_t *limits = field(body, "limits"), *idle = field(body, "idle");
    json_t *saving = field(body, "checkpoint");
    if (limits && read_limits(limits, &request->limits, err) < 0)
        return wb_explain(err, "limits");
    if (idle && read_idle(idle, &request->policy, err) < 0)
        return wb_explain(err, "idle");
    if (saving && read_saving(saving, &request->policy, err) < 0)
        return wb_explain(err, "checkpoint");
    return 0;
}

static int read_common(const json_t *body, struct claim_request *request, struct wb_error *err) {
    request->has_labels = field(body, "labels") != NULL;
    request->has_secrets = field(body, "secrets") != NULL;
    if (field_secrets(body, &request->secrets, err) < 0 ||
        field_env(body, "env", &request->env, err) < 0 ||
        field_labels(body, "labels", &request->labels, err) < 0 ||
        field_expiry(body, &request->expires_in_ms, err) < 0)
        return -1;
    return field_quantity(body, "wait", WB_UNIT_MS, 0, MAX_WAIT_MS, &request->wait_ms, err);
}

static int read_gates(const json_t *body, struct gate_request *gates, struct wb_error *err) {
    gates->has_egress = field(body, "egress") != NULL;
    gates->has_credentials = field(body, "credentials") != NULL;
    if (field_egress(body, &gates->egress, err) < 0)
        return -1;
    return field_credentials(body, &gates->credentials, err);
}

static int read_tenant(const struct call *call, const char **tenant, struct wb_error *err) {
    *tenant = *call->caller.tenant ? call->caller.tenant : DEFAULT_TENANT;
    if (field_text(call->json, "tenant", tenant, err) < 0)
        return -1;
    if (!call_sees_tenant(call, *tenant))
        return wb_fail(err, WB_FORBIDDEN, "tenant: only the admin may name another");
    if (!tenants_find(engine_tenants(call->api->engine), *tenant))
        return wb_fail(err, WB_INVALID, "unknown tenant \"%.100s\"", *tenant);
    return 0;
}

static int read_create(struct call *call, struct claim_request *request, struct wb_error *err) {
    json_t *body = call->json;
    if (fields_check(body,
                     NAMES("template", "provider", "env", "labels", "limits", "idle", "checkpoint",
                           "egress", "credentials", "secrets", "expires_in", "wait", "tenant"),
                     err) < 0 ||
        field_text(body, "template", &request->template, err) < 0 ||
        field_text(body, "provider", &request->provider, err) < 0 ||
        read_tenant(call, &request->tenant, err) < 0 || read_gates(body, &request->gates, err) < 0)
        return -1;
    return read_terms(body, request, err);
}

static int read_fork(struct call *call, struct claim_request *request, struct wb_error *err) {
    request->source = call->session_id;
    if (fields_check(call->json,
                     NAMES("checkpoint", "env", "labels", "secrets", "expires_in", "wait"),
                     err) < 0)
        return -1;
    return field_text(call->json, "checkpoint", &request->checkpoint, err);
}

static void free_claim(void *state) {
    claim_request_done(state);
    free(state);
}

static void on_created(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    if (!record) {
        call_fail(call, &op->error);
        return;
    }
    if (op->repeated)
        call_add_header(call, "Idempotent-Replayed", "true");
    call_reply(call, 201, session_json(call, record));
}

static void claim(struct call *call,
                  int (*read)(struct call *, struct claim_request *, struct wb_error *)) {
    struct claim_request *request = NEW(struct claim_request);
    *request = (struct claim_request){ .wait_ms = NEVER, .key = call->key };
    call->state = request;
    call->free_state = free_claim;
    struct wb_error err;
    if (read(call, request, &err) < 0 || read_common(call->json, request, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    call->op.done = on_created;
    call->on_left = call_abandon;
    engine_create(call->api->engine, request, &call->op);
}

void v1_create_session(struct call *call) {
    claim(call, read_create);
}

void v1_fork(struct call *call) {
    claim(call, read_fork);
}
