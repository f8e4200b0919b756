#include "store/record.h"

#include <stddef.h>

#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"

enum field_type { TEXT, NUMBER, FLAG, LIMITS };

#define FIELD(type, name, member)                                                                  \
    {                                                                                              \
        type, name, offsetof(struct session_record, member),                                       \
            sizeof(((struct session_record *)NULL)->member)                                        \
    }

static const struct field {
    enum field_type type;
    const char *name;
    size_t offset, size;
} fields[] = {
    FIELD(TEXT, "id", id),
    FIELD(NUMBER, "version", version),
    FIELD(TEXT, "node", node),
    FIELD(NUMBER, "epoch", epoch),
    FIELD(TEXT, "tenant", tenant),
    FIELD(TEXT, "template", template),
    FIELD(FLAG, "provider_pinned", provider_pinned),
    FIELD(LIMITS, "requested", requested),
    FIELD(TEXT, "digest", digest),
    FIELD(TEXT, "provider", provider),
    FIELD(LIMITS, "limits", limits),
    FIELD(FLAG, "disk_in_memory", disk_in_memory),
    FIELD(FLAG, "warm", warm),
    FIELD(NUMBER, "generation", generation),
    FIELD(TEXT, "sandbox", sandbox.id),
    FIELD(TEXT, "handle", sandbox.handle),
    FIELD(NUMBER, "created_at", created_at),
    FIELD(NUMBER, "expires_at", expires_at),
    FIELD(NUMBER, "ended_at", ended_at),
};

static json_t *encode_limits(const struct wb_limits *limits) {
    json_t *object = json_object();
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        if (limits->of[cap])
            json_object_set_new(object, wb_caps[cap].name,
                                json_integer((json_int_t)limits->of[cap]));
    return object;
}

static json_t *encode_field(const struct field *field, const void *value) {
    switch (field->type) {
    case TEXT:
        return json_text(value);
    case NUMBER:
        return json_integer((json_int_t) * (const uint64_t *)value);
    case FLAG:
        return json_boolean(*(const bool *)value);
    default:
        return encode_limits(value);
    }
}

json_t *record_encode(const struct session_record *record) {
    json_t *object = json_pack("{ss so so so si}", "state", session_state_names[record->state],
                               "end_reason", json_text(end_reason_names[record->end_reason]),
                               "end_detail", json_text(record->end_detail), "labels",
                               json_of_pairs(&record->labels), "pid", record->sandbox.pid);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        json_object_set_new(object, field->name,
                            encode_field(field, (const char *)record + field->offset));
    return object;
}

json_t *record_encode_env(const struct session_record *record) {
    return json_pack("{so so}", "template", json_of_pairs(&record->template_env), "session",
                     json_of_pairs(&record->env));
}

json_t *record_indexes(const struct session_record *record) {
    json_t *names = json_pack("[s+]", "state:", session_state_names[record->state]);
    if (record->state != STATE_ENDED) {
        json_array_append_new(names, json_string("live"));
        json_array_append_new(names, json_sprintf("node:%s", record->node));
    }
    for (size_t i = 0; i < record->labels.count; i++)
        json_array_append_new(names, json_sprintf("label:%s", record->labels.items[i]));
    return names;
}

static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

static void decode_field(const struct field *field, void *value, const json_t *stored) {
    switch (field->type) {
    case TEXT:
        text_copy(value, field->size, text_of(stored));
        break;
    case NUMBER:
        *(uint64_t *)value = (uint64_t)json_integer_value(stored);
        break;
    case FLAG:
        *(bool *)value = json_is_true(stored);
        break;
    case LIMITS:
        for (int cap = 0; cap < WB_CAP_COUNT; cap++)
            ((struct wb_limits *)value)->of[cap] =
                (uint64_t)json_integer_value(json_object_get(stored, wb_caps[cap].name));
    }
}

int record_decode(struct session_record *record, const char *text, const char *env_text) {
    json_auto_t *object = json_loads(text, 0, NULL);
    json_auto_t *env = json_loads(env_text, 0, NULL);
    int state = text_index(text_of(json_object_get(object, "state")), session_state_names);
    int reason = text_index(text_of(json_object_get(object, "end_reason")), end_reason_names);
    if (state < 0 || reason < 0 || !env)
        return -1;
    *record = (struct session_record){
        .state = (enum session_state)state,
        .end_reason = (enum end_reason)reason,
        .end_detail = xstrdup(text_of(json_object_get(object, "end_detail"))),
        .labels = json_to_pairs(json_object_get(object, "labels")),
        .template_env = json_to_pairs(json_object_get(env, "template")),
        .env = json_to_pairs(json_object_get(env, "session")),
        .sandbox.pid = (pid_t)json_integer_value(json_object_get(object, "pid")),
    };
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        decode_field(field, (char *)record + field->offset, json_object_get(object, field->name));
    return 0;
}
