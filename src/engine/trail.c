/* The audit events of one gate. Its workload decides how many there are, so past a budget they are
 * summed: nothing goes unrecorded, and nobody can push other sessions' events out in a hurry. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "engine/private.h"
#include "loop/json.h"

#define BURST 200
#define REFILL_MS SECOND_MS /* for each further event */
#define SUMS_MS (10 * SECOND_MS)
#define MAX_SUMS 16 /* that name a host */
#define MAX_PATH_BYTES 256

const char *const gate_verdict_names[] = {
    [GATE_ALLOWED] = "allowed", [GATE_DENIED] = "denied", [GATE_FAILED] = "failed", NULL
};

struct trail {
    struct engine *engine;
    const char *via;
    uint64_t refilled_at_ms; /* when its budget will be whole again */
    json_t *sums;            /* events, by what they have in common */
    struct timer *timer;
};

static void send_sums(void *data) {
    struct trail *trail = data;
    const char *key;
    json_t *event;
    json_object_foreach(trail->sums, key, event)
        events_announce(trail->engine, json_incref(event));
    json_object_clear(trail->sums);
}

struct trail *trail_new(struct engine *engine, const char *via) {
    struct trail *trail = NEW(struct trail);
    *trail = (struct trail){ .engine = engine, .via = via, .sums = json_object() };
    trail->timer = timer_new(engine->options.loop, send_sums, trail);
    return trail;
}

void trail_free(struct trail *trail) {
    send_sums(trail);
    json_decref(trail->sums);
    timer_free(trail->timer);
    free(trail);
}

static bool spend(struct trail *trail) {
    uint64_t now = clock_steady_ms();
    uint64_t refilled_at_ms = MAX(trail->refilled_at_ms, now) + REFILL_MS;
    if (refilled_at_ms > now + BURST * REFILL_MS)
        return false;
    trail->refilled_at_ms = refilled_at_ms;
    return true;
}

static void blank(json_t *event, const char *const *fields) {
    for (; *fields; fields++)
        json_object_set_new(event, *fields, json_null());
}

static char *likeness(const json_t *event) {
    static const char *const fields[] = { "type", "session", "host", "port", "credential" };
    json_auto_t *values = json_array();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_array_append(values, json_object_get(event, fields[i]));
    return json_dumps(values, JSON_COMPACT);
}

static void add_to_sums(struct trail *trail, json_t *event) {
    blank(event, (const char *[]){ "method", "path", NULL });
    AUTO_FREE char *key = likeness(event);
    if (!json_object_get(trail->sums, key) && json_object_size(trail->sums) >= MAX_SUMS) {
        blank(event, (const char *[]){ "host", "port", "reason", NULL });
        free(key);
        key = likeness(event);
    }
    if (json_object_size(trail->sums) == 0)
        timer_set(trail->timer, SUMS_MS);
    json_t *count = json_object_get(json_object_get(trail->sums, key), "count");
    if (count)
        json_integer_set(count, json_integer_value(count) + 1);
    else
        json_object_set(trail->sums, key, event);
    json_decref(event);
}

static void add_event(struct trail *trail, json_t *event) {
    if (spend(trail))
        events_announce(trail->engine, event);
    else
        add_to_sums(trail, event);
}

static json_t *describe(const struct trail *trail, const struct session_record *record,
                        const char *template, const struct gate_decision *decision) {
    const struct place *place = decision->place;
    const struct engine *engine = trail->engine;
    /* clang-format off */
    return json_pack("{so so so so so ss ss si}",
        "host", json_text(place ? place->host : NULL),
        "port", place ? json_integer(place->port) : json_null(),
        "method", json_text(decision->method),
        "path", secrets_redact(engine, record, decision->path, MAX_PATH_BYTES),
        "reason", secrets_redact(engine, record, decision->reason, KIB),
        "via", trail->via,
        "template", template,
        "count", 1);
    /* clang-format on */
}

void trail_add(struct trail *trail, const struct session_record *record, const char *template,
               const struct gate_decision *decision) {
    struct wb_metrics *metrics = trail->engine->metrics;
    const char *verdict = gate_verdict_names[decision->verdict];
    AUTO_FREE char *type = xasprintf("egress.%s", verdict);
    json_auto_t *fields = describe(trail, record, template, decision);
    wb_metrics_add(metrics, WB_METRIC_EGRESS_REQUESTS, WB_LABELS(verdict), 1);
    add_event(trail, event_new(type, record, json_deep_copy(fields)));
    for (const char *const *name = decision->credentials; name && *name; name++) {
        wb_metrics_add(metrics, WB_METRIC_CREDENTIAL_USES, WB_LABELS(*name), 1);
        json_object_set_new(fields, "credential", json_string(*name));
        add_event(trail, event_new("credential.used", record, json_deep_copy(fields)));
    }
}
