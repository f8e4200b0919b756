/* Events that belong to no transition are sent in batches, off every request's path. */
#include "base/clock.h"
#include "base/memory.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

#define BATCH_MS 50
#define MAX_UNSENT 10000

json_t *event_new(const char *type, const struct session_record *record, json_t *fields) {
    json_t *event =
        json_pack("{so ss ss? ss?}", "at", json_time(clock_unix_ms()), "type", type, "session",
                  record ? record->id : NULL, "tenant", record ? record->tenant : NULL);
    json_object_update_new(event, fields);
    return event;
}

void events_announce(struct engine *engine, json_t *event) {
    size_t unsent = json_array_size(engine->announcements);
    if (unsent == 0)
        timer_set(engine->announcer, BATCH_MS);
    if (unsent == MAX_UNSENT - 1)
        log_warn("too many events wait for Redis; further ones are dropped until it takes these");
    if (unsent < MAX_UNSENT)
        json_array_append(engine->announcements, event);
    json_decref(event);
}

void engine_audit(struct engine *engine, const char *type, const char *tenant, json_t *fields) {
    json_t *event = event_new(type, NULL, fields);
    json_object_set_new(event, "tenant", json_text(tenant));
    events_announce(engine, event);
}

void events_recorded(const struct engine *engine, const char *tenant) {
    if (engine->notify)
        engine->notify(engine->notify_data, tenant);
}

struct batch {
    const struct engine *engine;
    json_t *tenants; /* as keys */
};

static struct batch *batch_new(const struct engine *engine) {
    struct batch *batch = NEW(struct batch);
    *batch = (struct batch){ .engine = engine, .tenants = json_object() };
    size_t i;
    const json_t *event;
    json_array_foreach(engine->announcements, i, event) {
        const char *tenant = json_string_value(json_object_get(event, "tenant"));
        json_object_set_new(batch->tenants, tenant ? tenant : "", json_null());
    }
    return batch;
}

static void on_announced(void *data, const struct store_result *result) {
    AUTO_FREE struct batch *batch = data;
    json_auto_t *tenants = batch->tenants;
    if (result->error.code) {
        log_warn("events may be lost", "error", result->error.message);
        return;
    }
    for (void *at = json_object_iter(tenants); at; at = json_object_iter_next(tenants, at))
        events_recorded(batch->engine, json_object_iter_key(at));
}

void events_flush(void *data) {
    struct engine *engine = data;
    if (json_array_size(engine->announcements) == 0 || !redis_is_up(engine->redis))
        return;
    store_announce(engine->redis, engine->announcements, on_announced, batch_new(engine));
    json_array_clear(engine->announcements);
}

void engine_events(struct engine *engine, const char *session, const char *tenant,
                   const char *after, size_t limit, store_done *done, void *data) {
    events_flush(engine); /* a client sees the events of the calls that it has made */
    store_events(engine->redis, session, tenant, after, limit, done, data);
}

void engine_watch_events(struct engine *engine, events_notify *notify, void *data) {
    engine->notify = notify;
    engine->notify_data = data;
}
