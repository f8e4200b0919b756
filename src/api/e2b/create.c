/* The requests that make sandboxes: a create, from a template or a snapshot, and a fork. */
#include <string.h>
#include <sys/param.h>

#include "api/e2b/control.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "egress/message.h"

#define MAX_FORKS 100
#define MAX_HOST_MASK 255

static const struct {
    const char *field, *instead;
} lacking[] = {
    { "mcp", "for an MCP server, run `warmbox mcp`" },
    { "iam", "use `credentials` in the daemon's config" },
    { "volumeMounts", "use a template's `write` paths" },
};

static void free_claim(void *state) {
    claim_request_done(state);
    free(state);
}

static void add_flag(struct claim_request *request, const char *note, bool is_set) {
    if (is_set)
        strings_push(&request->notes, xasprintf("%s=", note));
}

static void set_deadline(struct claim_request *request, uint64_t timeout_ms, bool pauses) {
    if (!pauses) {
        request->expires_in_ms = timeout_ms;
        return;
    }
    request->pausing = (struct pausing){
        .at = clock_unix_ms() + timeout_ms,
        .term_ms = MAX(timeout_ms, USUAL_TIMEOUT_MS),
        .hibernates = strings_value(&request->notes, NOTE_PAUSE_HIBERNATES),
    };
}

static int read_lifecycle(const struct call *call, uint64_t lifetime_ms,
                          struct claim_request *request, struct wb_error *err) {
    const json_t *body = call->json;
    bool is_v2 = text_starts(http_path(call->request), "/v2/");
    uint64_t timeout_ms = MIN(is_v2 ? USUAL_TIMEOUT_MS : FIRST_USUAL_TIMEOUT_MS, lifetime_ms);
    bool pauses = false, keeps_memory = true, resumes = false;
    if (e2b_read_timeout(body, &timeout_ms, err) < 0 ||
        field_flag(body, "autoPause", &pauses, err) < 0 ||
        field_flag(body, "autoPauseMemory", &keeps_memory, err) < 0 ||
        field_flag(field(body, "autoResume"), "enabled", &resumes, err) < 0)
        return -1;
    if (timeout_ms > lifetime_ms)
        return wb_fail(err, WB_INVALID, "timeout: %s is above the template's limits.lifetime (%s)",
                       unit_format(WB_UNIT_MS, timeout_ms).text,
                       unit_format(WB_UNIT_MS, lifetime_ms).text);
    if (!keeps_memory && (!pauses || resumes))
        return wb_fail(err, WB_INVALID,
                       "autoPauseMemory: false needs autoPause, and no autoResume");
    add_flag(request, NOTE_AUTO_RESUME, resumes);
    add_flag(request, NOTE_PAUSE_HIBERNATES, !keeps_memory);
    set_deadline(request, timeout_ms, pauses);
    return 0;
}

static int read_ingress(const json_t *network, struct claim_request *request,
                        struct wb_error *err) {
    bool is_public = true;
    const char *mask = "";
    if (field_flag(network, "allowPublicTraffic", &is_public, err) < 0 ||
        field_text(network, "maskRequestHost", &mask, err) < 0)
        return wb_explain(err, "network");
    if (strlen(mask) > MAX_HOST_MASK || !field_value_is_valid(mask) || strpbrk(mask, " \t/"))
        return wb_fail(err, WB_INVALID,
                       "network.maskRequestHost: it must be a host, with or without a port");
    add_flag(request, NOTE_PUBLIC, is_public);
    if (*mask)
        strings_push(&request->notes, xasprintf(NOTE_HOST_MASK "=%s", mask));
    return 0;
}

static int read_create(struct call *call, struct claim_request *request, struct wb_error *err) {
    const struct config *config = engine_config(call->api->engine);
    const json_t *body = call->json, *network = field(body, "network");
    if (call_check_template(call, call->name, err) < 0 ||
        field_labels(body, "metadata", &request->labels, err) < 0 ||
        field_env(body, "envVars", &request->env, err) < 0 ||
        e2b_read_network(config, call->name, body, network, request, err) < 0 ||
        read_ingress(network, request, err) < 0)
        return -1;
    return read_lifecycle(call, config_template(config, call->name)->limits.of[WB_CAP_LIFETIME],
                          request, err);
}

static void reply_created(struct call *call) {
    call_reply(call, 201, e2b_sandbox_json(call, call->record));
}

/* The call has the template's `name`, and a snapshot's id or none. */
static void claim(struct call *call) {
    struct claim_request *request = NEW(struct claim_request);
    *request = (struct claim_request){ .tenant = tenant_of(call),
                                       .template = call->name,
                                       .source = *call->session_id ? call->session_id : NULL,
                                       .has_labels = true,
                                       .wait_ms = NEVER,
                                       .key = call->key };
    call->state = request;
    call->free_state = free_claim;
    struct wb_error err;
    if (read_create(call, request, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    struct engine_op *op = call_await(call, reply_created);
    call->on_left = call_abandon;
    engine_create(call->api->engine, request, op);
}

static void claim_from_snapshot(struct call *call) {
    if (!call->request) {
        call_free(call);
    } else if (!call->record) {
        call_deny(call, WB_NOT_FOUND,
                  "template '%.200s' not found: the config has none of that name, and there is no "
                  "such snapshot",
                  json_string_value(field(call->json, "templateID")));
    } else {
        TEXT_COPY(call->session_id, call->record->id);
        TEXT_COPY(call->name, call->record->template);
        claim(call);
    }
}

static int read_template(json_t *body, const char **name, struct wb_error *err) {
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        if (field(body, lacking[i].field) && !field_is_none(body, lacking[i].field))
            return wb_fail(err, WB_UNSUPPORTED, "warmbox does not offer %s: %s", lacking[i].field,
                           lacking[i].instead);
    if (fields_check(body,
                     NAMES("templateID", "timeout", "metadata", "envVars", "autoPause",
                           "autoPauseMemory", "autoResume", "allow_internet_access", "network",
                           "secure", "mcp", "iam", "volumeMounts"),
                     err) < 0)
        return -1;
    return field_text(body, "templateID", name, err);
}

void e2b_create(struct call *call) {
    const char *name = "base";
    struct wb_error err;
    if (read_template(call->json, &name, &err) < 0) {
        call_fail(call, &err);
    } else if (config_template(engine_config(call->api->engine), e2b_template_named(call, name))) {
        TEXT_COPY(call->name, e2b_template_named(call, name));
        claim(call);
    } else {
        e2b_snapshot_find(call, tenant_of(call), name, claim_from_snapshot);
    }
}

struct forking {
    struct claim_request request;
    json_t *results;
    size_t count, unfinished;
    struct branch {
        struct engine_op op;
        struct call *call;
    } branches[];
};

static void free_forking(void *state) {
    struct forking *forking = state;
    claim_request_done(&forking->request);
    json_decref(forking->results);
    free(forking);
}

static void count_down(struct call *call) {
    struct forking *forking = call->state;
    if (--forking->unfinished == 0)
        call_reply(call, 201, json_incref(forking->results));
}

static void on_forked(struct engine_op *op, const struct session_record *record) {
    struct call *call = CONTAINER_OF(op, struct branch, op)->call;
    struct forking *forking = call->state;
    json_array_append_new(
        forking->results,
        record ? json_pack("{so}", "sandbox", e2b_sandbox_json(call, record))
               : json_pack("{so}", "error",
                           e2b_error_json(call_status_of(op->error.code), op->error.message)));
    count_down(call);
}

static void abandon_forks(struct call *call) {
    struct forking *forking = call->state;
    forking->unfinished++;
    for (size_t i = 0; i < forking->count; i++)
        engine_abandon(&forking->branches[i].op);
    count_down(call);
}

static int read_fork(const struct call *call, uint64_t *count, uint64_t *timeout_ms,
                     struct wb_error *err) {
    if (session_is_paused(call->record, clock_unix_ms()))
        return wb_fail(err, WB_CONFLICT, "the sandbox is paused: connect to it first");
    if (fields_check(call->json, NAMES("count", "timeout"), err) < 0 ||
        e2b_read_timeout(call->json, timeout_ms, err) < 0)
        return -1;
    return field_quantity(call->json, "count", WB_UNIT_COUNT, 1, MAX_FORKS, count, err);
}

void e2b_fork(struct call *call) {
    uint64_t count = 1, timeout_ms = FIRST_USUAL_TIMEOUT_MS;
    struct wb_error err;
    if (read_fork(call, &count, &timeout_ms, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    struct forking *forking = xcalloc(1, sizeof *forking + count * sizeof *forking->branches);
    forking->request = (struct claim_request){ .source = call->session_id, .wait_ms = NEVER };
    forking->results = json_array();
    forking->count = count;
    forking->unfinished = count + 1;
    strings_extend(&forking->request.notes, call->record->notes.items);
    set_deadline(&forking->request, timeout_ms, call->record->pausing.term_ms);
    call->state = forking;
    call->free_state = free_forking;
    call->on_left = abandon_forks;
    for (struct branch *branch = forking->branches; branch < forking->branches + count; branch++) {
        *branch = (struct branch){ .op.done = on_forked, .call = call };
        engine_create(call->api->engine, &forking->request, &branch->op);
    }
    count_down(call);
}
