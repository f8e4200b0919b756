/* Metrics, logs and templates. */
#include "api/e2b/control.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"

#define MAX_LOGS 1000 /* all that a session's history holds */
#define MAX_TIME (UINT64_C(1) << 53)

struct period_asked {
    uint64_t start, end;
};

static struct period_asked *read_period(struct call *call) {
    struct period_asked *period = call->state = NEW(struct period_asked);
    struct wb_error err;
    call->free_state = free;
    period->end = NEVER;
    if (query_number(call, "start", 0, MAX_TIME, &period->start, &err) == 0 &&
        query_number(call, "end", 0, MAX_TIME, &period->end, &err) == 0)
        return period;
    call_fail(call, &err);
    return NULL;
}

static json_t *metric_json(const struct sample *sample, const struct wb_limits *limits) {
    json_auto_t *resources = e2b_resources_json(limits);
    double cores = limits->of[WB_CAP_CPU] ? (double)limits->of[WB_CAP_CPU] / 1000 : 1;
    const struct gauge *gauge = &sample->gauge;
    /* clang-format off */
    return json_pack("{so sI sO sf sI sI sI sI sI}",
        "timestamp", json_time(sample->at),
        "timestampUnix", (json_int_t)(sample->at / SECOND_MS),
        "cpuCount", json_object_get(resources, "cpuCount"),
        "cpuUsedPct", sample->cores < cores ? 100 * sample->cores / cores : 100.0,
        "memUsed", (json_int_t)gauge->memory_bytes,
        "memCache", (json_int_t)gauge->cache_bytes,
        "memTotal", (json_int_t)limits->of[WB_CAP_MEMORY],
        "diskUsed", (json_int_t)gauge->disk_bytes,
        "diskTotal", (json_int_t)limits->of[WB_CAP_DISK]);
    /* clang-format on */
}

/* Without a sandbox there is nothing to measure. The SDKs round `start`, perhaps upwards. */
static void on_gauged(void *data, const struct channel_result *result) {
    struct call *call = data;
    const struct period_asked *period = call->state;
    struct wb_error err = result->error;
    bool measured = !err.code && hold_link(&call->hold, &err);
    if (!measured && err.code != WB_GONE) {
        call_fail(call, &err);
        return;
    }
    struct samples samples =
        measured ? hold_sample(&call->hold, &result->gauge) : (struct samples){ 0 };
    json_t *metrics = json_array();
    for (size_t i = 0; i < samples.count; i++) {
        uint64_t at = samples.all[i].at;
        if ((at + SECOND_MS / 2) / SECOND_MS >= period->start && at / SECOND_MS <= period->end)
            json_array_append_new(
                metrics, metric_json(&samples.all[i], &session_record(call->hold.session)->limits));
    }
    call_reply(call, 200, metrics);
}

static void measure(struct call *call) {
    static const struct channel_events events = { .done = on_gauged };
    struct channel_result none = { 0 };
    struct link *link = hold_link(&call->hold, &none.error);
    if (link)
        link_gauge(link, &events, call);
    else
        on_gauged(call, &none);
}

void e2b_metrics(struct call *call) {
    if (read_period(call))
        call_use_session(call, USE_TO_LOOK, measure);
}

static json_t *log_json(json_t *event) {
    json_auto_t *fields = json_pack("{ss ss sO}", "level", "info", "logger", "warmbox", "message",
                                    json_object_get(event, "type"));
    json_object_update_missing(fields, event);
    AUTO_BUFFER struct buffer line = { 0 };
    json_append(&line, fields);
    return json_pack("{sO ss}", "timestamp", json_object_get(event, "at"), "line", line.data);
}

static void on_events(void *data, const struct store_result *result) {
    struct call *call = data;
    const struct period_asked *period = call->state;
    if (result->error.code) {
        call_fail(call, &result->error);
        return;
    }
    json_t *logs = json_array(), *event;
    size_t i;
    json_array_foreach(result->events, i, event) {
        uint64_t at_us = 0;
        (void)unit_parse_time(json_string_value(json_object_get(event, "at")), &at_us,
                              &(struct wb_error){ 0 });
        if (at_us / 1000 >= period->start)
            json_array_append_new(logs, log_json(event));
    }
    call_reply(call, 200, json_pack("{so s[]}", "logs", logs, "logEntries"));
}

void e2b_logs(struct call *call) {
    if (read_period(call))
        engine_events(call->api->engine, call->session_id, call->caller.tenant, "0-0", MAX_LOGS,
                      on_events, call);
}

static json_t *template_json(const struct call *call, const struct template_config *template) {
    bool is_base = text_equal(e2b_template_named(call, "base"), template->name);
    const char *alias = is_base ? "base" : template->name;
    json_t *json = e2b_resources_json(&template->limits);
    json_object_update_new(
        json, json_pack("{ss ss ss s[s] s[s] sb sn so so}", "templateID", template->name, "buildID",
                        template->digest, "buildStatus", "ready", "aliases", alias, "names", alias,
                        "public", false, "createdBy", "createdAt", json_time(call->api->started_at),
                        "updatedAt", json_time(call->api->started_at)));
    return json;
}

void e2b_list_templates(struct call *call) {
    const struct config *config = engine_config(call->api->engine);
    json_t *templates = json_array();
    for (size_t i = 0; i < config->template_count; i++)
        if (call_check_template(call, config->templates[i].name, &(struct wb_error){ 0 }) == 0)
            json_array_append_new(templates, template_json(call, &config->templates[i]));
    call_reply(call, 200, templates);
}

void e2b_find_template(struct call *call) {
    const char *name = e2b_template_named(call, call->name);
    if (call_check_template(call, name, &(struct wb_error){ 0 }) < 0)
        call_deny(call, WB_NOT_FOUND, "no such template");
    else
        call_reply(call, 200,
                   template_json(call, config_template(engine_config(call->api->engine), name)));
}
