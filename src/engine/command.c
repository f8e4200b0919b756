/* Commands: their ids, their caps and env, and what is noted when one ends. */
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"

#define ID_PREFIX "x-"

uint64_t command_id_new(void) {
    char digits[17];
    text_random(digits, sizeof digits - 1);
    return strtoull(digits, NULL, 16) | COMMAND_ID_BIT;
}

struct command_id_text command_id_format(uint64_t id) {
    struct command_id_text out;
    (void)snprintf(out.text, sizeof out.text, ID_PREFIX "%016" PRIx64, id);
    return out;
}

uint64_t command_id_parse(const char *text) {
    uint64_t id = text_starts(text, ID_PREFIX) ? strtoull(text + strlen(ID_PREFIX), NULL, 16) : 0;
    return id & COMMAND_ID_BIT && text_equal(text, command_id_format(id).text) ? id : 0;
}

json_t *command_outcome(const struct job_info *info) {
    static const char *const statuses[] = {
        [JOB_RUNNING] = "running", [JOB_EXITED] = "exited", [JOB_TIMEOUT] = "timeout",
        [JOB_OOM] = "oom",         [JOB_KILLED] = "killed", [JOB_LOST] = "lost",
    };
    json_t *caps_hit = json_array();
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        if (info->caps_hit & WB_CAP_BIT(cap))
            json_array_append_new(caps_hit, json_string(wb_caps[cap].name));
    bool exited = info->status == JOB_EXITED || (info->status == JOB_OOM && !info->signal);
    return json_pack("{ss so sf so}", "status", statuses[info->status], "exit_code",
                     exited ? json_integer(info->exit_code) : json_null(), "duration_ms",
                     (double)info->duration_us / 1000, "caps_hit", caps_hit);
}

struct channel *session_run(struct session *session, const struct job_spec *wanted, bool background,
                            const struct view *view, const struct channel_events *events,
                            void *data, struct wb_error *err) {
    const struct session_record *record = &session->record;
    struct job_spec spec = *wanted;
    struct link *link = session_link(session, err);
    if (!link ||
        session_command_timeout(record, wanted->timeout_ms, background, &spec.timeout_ms, err) < 0)
        return NULL;
    AUTO_STRINGS struct strings env = { 0 };
    strings_extend(&env, record->template_env.items);
    strings_extend(&env, record->env.items);
    strings_extend(&env, (char *const *)wanted->env);
    spec.env = (const char *const *)env.items;
    spec.output_limit = record->limits.of[WB_CAP_OUTPUT];
    return link_start(link, &spec, view, events, data);
}

void command_finished(struct session *session, const struct job_info *info) {
    const struct session_record *record = &session->record;
    struct wb_metrics *metrics = session->engine->metrics;
    wb_metrics_observe(metrics, WB_METRIC_EXEC_SECONDS,
                       WB_LABELS(record->template, record->provider),
                       (double)info->duration_us / 1e6);
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        if (info->caps_hit & WB_CAP_BIT(cap))
            session_count_cap_hit(session, (enum wb_cap)cap);
    json_t *fields = json_pack("{ss}", "exec", command_id_format(info->id).text);
    json_object_update_new(fields, command_outcome(info));
    events_announce(session->engine, event_new("exec.finished", record, fields));
}

void session_count_cap_hit(struct session *session, enum wb_cap cap) {
    wb_metrics_add(session->engine->metrics, WB_METRIC_CAP_HITS, WB_LABELS(wb_caps[cap].name), 1);
}
