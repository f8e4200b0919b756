/* Commands: their ids, their caps and env, and what is noted when one ends. */
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"

#define ID_PREFIX "x-"
#define MAX_AUDITED_BYTES 1024

/* Between the top bit and the random ones. */
#define GENERATION_SHIFT 40
#define GENERATION_MASK ((UINT64_C(1) << 23) - 1)

static const char *const statuses[] = {
    [JOB_RUNNING] = "running",
    [JOB_EXITED] = "exited",
    [JOB_TIMEOUT] = "timeout",
    [JOB_OOM] = "oom",
    [JOB_KILLED] = "killed",
    [JOB_LOST] = "lost",
    NULL,
};

uint64_t command_id_new(uint64_t generation) {
    char digits[GENERATION_SHIFT / 4 + 1];
    text_random(digits, sizeof digits - 1);
    return COMMAND_ID_BIT | (generation & GENERATION_MASK) << GENERATION_SHIFT |
           strtoull(digits, NULL, 16);
}

uint64_t command_id_generation(uint64_t id) {
    return id >> GENERATION_SHIFT & GENERATION_MASK;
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
    json_t *caps_hit = json_array();
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        if (info->caps_hit & WB_CAP_BIT(cap))
            json_array_append_new(caps_hit, json_string(wb_caps[cap].name));
    bool exited = info->status == JOB_EXITED || (info->status == JOB_OOM && !info->signal);
    return json_pack("{ss so so sf so}", "status", statuses[info->status], "exit_code",
                     exited ? json_integer(info->exit_code) : json_null(), "signal",
                     info->signal ? json_integer(info->signal) : json_null(), "duration_ms",
                     (double)info->duration_us / 1000, "caps_hit", caps_hit);
}

struct job_info command_read_outcome(const json_t *outcome, uint64_t id) {
    int status = text_index(json_string_value(json_object_get(outcome, "status")), statuses);
    struct job_info info = {
        .id = id,
        .status = status < 0 ? JOB_LOST : (enum job_status)status,
        .exit_code = (uint8_t)json_integer_value(json_object_get(outcome, "exit_code")),
        .signal = (uint8_t)json_integer_value(json_object_get(outcome, "signal")),
        .duration_us =
            (uint64_t)(json_number_value(json_object_get(outcome, "duration_ms")) * 1000 + 0.5),
    };
    size_t i;
    const json_t *name;
    json_array_foreach(json_object_get(outcome, "caps_hit"), i, name)
        for (int cap = 0; cap < WB_CAP_COUNT; cap++)
            info.caps_hit |=
                text_equal(json_string_value(name), wb_caps[cap].name) ? WB_CAP_BIT(cap) : 0;
    return info;
}

void engine_keep_result(struct engine *engine, const char *id, const json_t *result) {
    store_outcome(engine->redis, id, "", result, NULL, NULL);
}

void engine_recall_result(struct engine *engine, const char *id, uint64_t command, store_done *done,
                          void *data) {
    events_flush(engine);
    store_outcome(engine->redis, id, command_id_format(command).text, NULL, done, data);
}

static void note_start(const struct session *session, const char *token_id,
                       const struct job_spec *spec) {
    AUTO_BUFFER struct buffer line = { 0 };
    for (const char *const *word = spec->argv; *word && line.size <= MAX_AUDITED_BYTES; word++)
        buffer_printf(&line, "%s%s", word > spec->argv ? " " : "", *word);
    json_t *command =
        secrets_redact(session->engine, &session->record, buffer_text(&line), MAX_AUDITED_BYTES);
    events_announce(session->engine,
                    event_new("exec.started", &session->record,
                              json_pack("{ss so ss?}", "exec", command_id_format(spec->id).text,
                                        "command", command, "token", token_id)));
    denials_begin(&session->sandbox->denials, spec->id);
}

struct channel *command_start(const struct session *session, const char *token_id,
                              const struct job_spec *wanted, const struct view *view,
                              const struct channel_events *events, void *data) {
    const struct session_record *record = &session->record;
    AUTO_STRINGS struct strings env = { 0 };
    gates_add_env(&env, session->sandbox);
    strings_extend(&env, record->template_env.items);
    strings_extend(&env, record->env.items);
    strings_extend(&env, (char *const *)wanted->env);
    struct job_spec spec = *wanted;
    spec.env = (const char *const *)env.items;
    spec.output_limit = record->limits.of[WB_CAP_OUTPUT];
    note_start(session, token_id, wanted);
    return link_start(session->sandbox->link, &spec, view, events, data);
}

struct channel *hold_run(const struct hold *hold, const struct job_spec *wanted, enum run_mode mode,
                         const struct view *view, const struct channel_events *events, void *data,
                         struct wb_error *err) {
    struct session *session = hold->session;
    struct job_spec spec = *wanted;
    spec.foreground = mode == RUN_FOREGROUND;
    if (!hold_link(hold, err) ||
        secrets_check_env(session->engine, &session->record, wanted->env, err) < 0 ||
        session_command_timeout(&session->record, wanted->timeout_ms, mode != RUN_FOREGROUND,
                                &spec.timeout_ms, err) < 0 ||
        (mode == RUN_IN_EACH_GENERATION && restarts_add(session, &spec, err) < 0))
        return NULL;
    return command_start(session, hold->token_id, &spec, view, events, data);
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
    denials_end(&session->sandbox->denials, info->id);
    json_t *fields = json_pack("{ss}", "exec", command_id_format(info->id).text);
    json_object_update_new(fields, command_outcome(info));
    events_announce(session->engine, event_new("exec.finished", record, fields));
}

void session_count_cap_hit(struct session *session, enum wb_cap cap) {
    wb_metrics_add(session->engine->metrics, WB_METRIC_CAP_HITS, WB_LABELS(wb_caps[cap].name), 1);
}
