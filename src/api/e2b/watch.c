/* The changes in a folder: as a stream, or kept for a client that polls. A watch that is polled
 * lives on as a call without a request. */
#include <uthash.h>

#include "api/e2b/data.h"
#include "api/operation.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "loop/json.h"
#include "wire/glimpse.h"

#define POLL_PATIENCE_MS (5 * MINUTE_MS)
#define MAX_KEPT_BYTES MIB

struct polled_watch {
    char id[33];
    struct call *call;
    struct buffer events; /* JSON, with commas between */
    struct timer *timer;  /* NULL for a stream */
    UT_hash_handle hh;
};

struct watch {
    struct call *call;
    char *path, flags[3];
    bool polls;
    struct operation operation;
    struct buffer heard;
    struct keepalive keepalive;
    struct polled_watch polled;
};

static void watch_free(void *state) {
    struct watch *watch = state;
    if (watch->polled.timer)
        HASH_DEL(watch->call->api->polled_watches, &watch->polled);
    timer_free(watch->polled.timer);
    buffer_done(&watch->polled.events);
    operation_done(&watch->operation);
    rpc_keepalive_done(&watch->keepalive);
    buffer_done(&watch->heard);
    free(watch->path);
    free(watch);
}

static void on_forgotten(void *call) {
    call_free(call);
}

static void begin_polling(struct watch *watch) {
    struct call *call = watch->call;
    struct polled_watch *polled = &watch->polled;
    text_random(polled->id, sizeof polled->id - 1);
    polled->call = call;
    polled->timer = timer_new(call->api->loop, on_forgotten, call);
    timer_set(polled->timer, POLL_PATIENCE_MS);
    HASH_ADD_STR(call->api->polled_watches, id, polled);
    struct buffer reply = { 0 };
    buffer_printf(&reply, "{\"watcherId\":\"%s\"}\n", polled->id);
    http_reply(call->request, 200, JSON_TYPE, &reply);
    call->request = NULL;
}

static void begin_telling(struct watch *watch) {
    if (watch->polls) {
        begin_polling(watch);
        return;
    }
    (void)rpc_send(watch->call, json_pack("{s{}}", "start"));
    rpc_keepalive_begin(&watch->keepalive, watch->call, "{\"keepalive\": {}}");
}

static void tell(struct watch *watch, const struct glimpse *glimpse) {
    static const char *const types[SEEN_COUNT] = {
        [SEEN_CREATED] = "EVENT_TYPE_CREATE",       [SEEN_WRITTEN] = "EVENT_TYPE_WRITE",
        [SEEN_REMOVED] = "EVENT_TYPE_REMOVE",       [SEEN_MOVED_AWAY] = "EVENT_TYPE_RENAME",
        [SEEN_ATTRIBUTES_SET] = "EVENT_TYPE_CHMOD",
    };
    json_auto_t *event = json_pack("{so ss* so*}", "name", json_text(glimpse->path), "type",
                                   types[glimpse->occasion], "entry",
                                   glimpse->mode ? e2b_entry_json(watch->path, glimpse) : NULL);
    struct buffer *kept = &watch->polled.events;
    if (watch->polls) {
        buffer_puts(kept, kept->size ? "," : "");
        json_append(kept, event);
    }
    if (watch->polls ? kept->size > MAX_KEPT_BYTES
                     : !rpc_send(watch->call, json_pack("{sO}", "filesystem", event)))
        operation_pause(&watch->operation, true);
}

static void on_output(void *state, const char *bytes, size_t size) {
    struct watch *watch = state;
    struct glimpse glimpse;
    long length;
    buffer_append(&watch->heard, bytes, size);
    while ((length = glimpse_peek(&watch->heard, &glimpse)) > 0) {
        if (watch->call->replying || watch->polled.timer)
            tell(watch, &glimpse);
        else
            begin_telling(watch);
        buffer_consume(&watch->heard, (size_t)length);
    }
    if (length < 0)
        call_deny(watch->call, WB_SYSTEM, "the sandbox's answer is garbled");
}

static void on_done(void *state, const struct wb_error *outcome) {
    const struct watch *watch = state;
    call_deny(watch->call, outcome->code ?: WB_SYSTEM, "%s", outcome->message);
}

static void resume(struct call *call) {
    operation_pause(&((struct watch *)call->state)->operation, false);
}

static void begin(struct call *call) {
    static const struct operation_events events = { .output = on_output, .done = on_done };
    struct watch *watch = call->state;
    struct wb_error err;
    call->on_left = call_free;
    call->on_drained = resume;
    if (!call->request)
        call_free(call);
    else if (operation_start(&watch->operation, call, NAMES("watch", watch->path, watch->flags),
                             &events, &err) < 0)
        call_fail(call, &err);
}

static void start(struct call *call, bool polls) {
    struct watch *watch = call->state = NEW(struct watch);
    call->free_state = watch_free;
    bool recursive = false, describes = false;
    struct wb_error err;
    *watch = (struct watch){ .call = call,
                             .polls = polls,
                             .path = e2b_read_path(call->json, "path", &err) };
    if (!watch->path || field_flag(call->json, "recursive", &recursive, &err) < 0 ||
        field_flag(call->json, "includeEntry", &describes, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    watch->flags[0] = recursive ? 'r' : '-';
    watch->flags[1] = describes ? 's' : '-';
    call_use_session(call, USE_TO_WATCH, begin);
}

void e2b_watch(struct call *call) {
    start(call, false);
}

void e2b_begin_watch(struct call *call) {
    start(call, true);
}

/* Ends the call if there is none. */
static struct polled_watch *find_polled(struct call *call) {
    const char *id = json_string_value(field(call->json, "watcherId")) ?: "";
    struct polled_watch *polled;
    HASH_FIND_STR(call->api->polled_watches, id, polled);
    if (polled && text_equal(polled->call->session_id, call->session_id))
        return polled;
    call_deny(call, WB_NOT_FOUND,
              "no such watcher: it has failed, was removed, or went 5m without a poll");
    return NULL;
}

void e2b_poll_watch(struct call *call) {
    struct polled_watch *polled = find_polled(call);
    if (!polled)
        return;
    struct buffer reply = { 0 };
    buffer_printf(&reply, "{\"events\":[%s]}\n", buffer_text(&polled->events));
    buffer_done(&polled->events);
    timer_set(polled->timer, POLL_PATIENCE_MS);
    resume(polled->call);
    call_reply_bytes(call, 200, JSON_TYPE, &reply);
}

void e2b_end_watch(struct call *call) {
    const struct polled_watch *polled = find_polled(call);
    if (!polled)
        return;
    call_free(polled->call);
    call_reply(call, 200, json_object());
}
