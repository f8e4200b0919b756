/* A session as a sandbox. */
#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>

#include "api/e2b/control.h"
#include "api/ports/ports.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"

void e2b_take_sandbox_id(struct call *call, const char *id) {
    AUTO_FREE char *whole =
        xasprintf("%s%s", text_starts(id, SESSION_ID_PREFIX) ? "" : SESSION_ID_PREFIX, id);
    TEXT_COPY(call->session_id, whole);
}

const char *e2b_note_of(const struct session_record *record, const char *name) {
    return strings_value(&record->notes, name);
}

const char *e2b_template_named(const struct call *call, const char *name) {
    bool is_usual =
        text_equal(name, "base") && !config_template(engine_config(call->api->engine), name);
    return is_usual ? "default" : name;
}

uint64_t e2b_deadline_of(const struct session_record *record) {
    return MIN(record->pausing.at ?: NEVER, record->expires_at);
}

char *e2b_percent_decode(const char *text) {
    char *decoded = curl_easy_unescape(NULL, text, 0, NULL), *copy = xstrdup(decoded);
    curl_free(decoded);
    return copy;
}

json_t *e2b_resources_json(const struct wb_limits *limits) {
    return json_pack("{sI sI sI ss}", "cpuCount",
                     (json_int_t)MAX(howmany(limits->of[WB_CAP_CPU], 1000), 1), "memoryMB",
                     (json_int_t)(limits->of[WB_CAP_MEMORY] / MIB), "diskSizeMB",
                     (json_int_t)(limits->of[WB_CAP_DISK] / MIB), "envdVersion", ENVD_VERSION);
}

static json_t *identity_json(const struct call *call, const struct session_record *record) {
    bool is_base = text_equal(e2b_template_named(call, "base"), record->template);
    return json_pack("{ss ss ss ss ss}", "sandboxID", short_id(record->id), "templateID",
                     record->template, "alias", is_base ? "base" : record->template, "clientID",
                     record->node, "envdVersion", ENVD_VERSION);
}

json_t *e2b_sandbox_json(const struct call *call, const struct session_record *record) {
    json_t *sandbox = identity_json(call, record);
    AUTO_FREE char *domain = ports_domain(call);
    json_object_set_new(sandbox, "domain", json_string(domain));
    if (call->caller.role == ROLE_VIEWER)
        return sandbox;
    const struct engine *engine = call->api->engine;
    json_object_update_new(
        sandbox, json_pack("{ss ss}", "envdAccessToken", key_for(engine, FOR_ENVD, record->id).text,
                           "trafficAccessToken", key_for(engine, FOR_TRAFFIC, record->id).text));
    return sandbox;
}

/* One that only sleeps because it is idle wakes by itself, so to its client it runs. */
json_t *e2b_listed_json(const struct call *call, const struct session_record *record) {
    json_t *listed = identity_json(call, record);
    json_object_update_new(listed, e2b_resources_json(&record->limits));
    json_object_update_new(
        listed, json_pack("{so so ss so s[]}", "startedAt", json_time(record->created_at), "endAt",
                          json_time(e2b_deadline_of(record)), "state",
                          session_is_paused(record, clock_unix_ms()) ? "paused" : "running",
                          "metadata", json_of_pairs(&record->labels), "volumeMounts"));
    return listed;
}

json_t *e2b_detail_json(const struct call *call, const struct session_record *record) {
    json_t *detail = e2b_listed_json(call, record);
    json_object_update_new(detail, e2b_sandbox_json(call, record));
    json_object_set_new(detail, "lifecycle",
                        json_pack("{ss sb}", "onTimeout",
                                  record->pausing.term_ms ? "pause" : "kill", "autoResume",
                                  e2b_note_of(record, NOTE_AUTO_RESUME) != NULL));
    e2b_describe_network(detail, engine_config(call->api->engine), record);
    return detail;
}
