/* Events as a page, or as a stream. A follower only keeps a cursor into the store, so a slow one
 * costs no memory and misses nothing. */
#include <stdio.h>
#include <string.h>
#include <utlist.h>

#include "api/fields.h"
#include "api/v1/v1.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"
#include "loop/timer.h"

#define MAX_FOLLOWERS 256 /* of the admin and the viewers of everything */
#define MAX_OF_A_TENANT 64
#define MAX_OF_TENANTS 1024
#define GATHER_MS 10 /* a burst of events is read in one go */
#define POLL_MS 1000 /* for events that another daemon records */

struct follower {
    struct call *call;
    char tenant[CONFIG_NAME_SIZE], cursor[48];
    size_t page_size;
    struct timer *timer;
    uint64_t wrote_at_ms; /* 0 until the stream has begun */
    bool reading, blocked, stale;
    struct follower *prev, *next;
};

static void follower_free(void *state) {
    struct follower *follower = state;
    if (follower->timer)
        DL_DELETE(follower->call->api->followers, follower);
    timer_free(follower->timer);
    free(follower);
}

static void write_events(struct follower *follower, const json_t *events) {
    AUTO_BUFFER struct buffer text = { 0 };
    size_t i;
    const json_t *event;
    json_array_foreach(events, i, event) {
        buffer_printf(&text, "event: %s\nid: %s\ndata: ", json_string_value(field(event, "type")),
                      json_string_value(field(event, "id")));
        json_append(&text, event);
        buffer_puts(&text, "\n\n");
    }
    uint64_t now = clock_steady_ms();
    if (!follower->wrote_at_ms) {
        call_add_header(follower->call, "Cache-Control", "no-store");
        http_begin(follower->call->request, 200, EVENT_STREAM_TYPE);
        follower->wrote_at_ms = now;
    }
    if (text.size == 0 && now - follower->wrote_at_ms >= HEARTBEAT_MS)
        buffer_puts(&text, ":\n\n");
    if (text.size > 0) {
        follower->blocked = !http_write(follower->call->request, text.data, text.size);
        follower->wrote_at_ms = now;
    }
}

/* A stream that has begun outlasts an outage of Redis. */
static void on_read(void *data, const struct store_result *page) {
    struct follower *follower = data;
    struct call *call = follower->call;
    struct wb_error why;
    follower->reading = false;
    if (!call->request) {
        call_free(call);
    } else if (page->error.code && !follower->wrote_at_ms) {
        call_fail(call, &page->error);
    } else if (follower->wrote_at_ms && call_check_trust(call, &why) < 0) {
        call_finish_stream(call, true);
    } else if (!follower->timer) {
        call_reply(call, 200, json_pack("{sO}", "events", page->events));
    } else {
        if (!page->error.code)
            TEXT_COPY(follower->cursor, page->cursor);
        write_events(follower, page->events);
        follower->stale |= json_array_size(page->events) == follower->page_size;
        timer_set(follower->timer, follower->stale ? 0 : POLL_MS);
    }
}

static void read_more(void *data) {
    struct follower *follower = data;
    if (follower->reading || follower->blocked)
        return;
    follower->reading = true;
    follower->stale = false;
    engine_events(follower->call->api->engine, follower->call->session_id, follower->tenant,
                  follower->cursor, follower->page_size, on_read, follower);
}

void v1_events_recorded(void *data, const char *tenant) {
    const struct api *api = data;
    struct follower *follower;
    DL_FOREACH(api->followers, follower) {
        if (*follower->tenant && !text_equal(follower->tenant, tenant))
            continue;
        if (!follower->stale)
            timer_set(follower->timer, GATHER_MS);
        follower->stale = true;
    }
}

static void on_drained(struct call *call) {
    struct follower *follower = call->state;
    follower->blocked = false;
    read_more(follower);
}

static void on_left(struct call *call) {
    const struct follower *follower = call->state;
    if (!follower->reading)
        call_free(call);
}

static int read_cursor(struct follower *follower, const char *given, struct wb_error *err) {
    char time[20], count[20] = "0";
    int end = 0;
    if (text_equal(given, "now")) {
        TEXT_COPY(follower->cursor, given);
        return 0;
    }
    if (sscanf(given, "%15[0-9]%n-%15[0-9]%n", time, &end, count, &end) < 1 || given[end])
        return wb_fail(err, WB_INVALID, "after: pass the id of an event, or \"now\"");
    (void)snprintf(follower->cursor, sizeof follower->cursor, "%s-%s", time, count);
    return 0;
}

static int read_request(struct follower *follower, struct wb_error *err) {
    struct call *call = follower->call;
    const char *session = http_query(call->request, "session"), *tenant;
    const char *after = http_header(call->request, "Last-Event-ID");
    if (!after || !*after)
        after = http_query(call->request, "after");
    if (session && (!*session || strlen(session) >= sizeof call->session_id))
        return wb_fail(err, WB_INVALID, "session: that is no session's id");
    if (call_read_tenant(call, &tenant, err) < 0)
        return -1;
    TEXT_COPY(call->session_id, session ? session : "");
    TEXT_COPY(follower->tenant, tenant ? tenant : "");
    if (read_cursor(follower, after && *after ? after : "0", err) < 0)
        return -1;
    return query_page_size(call, &follower->page_size, err);
}

static int follow(struct follower *follower, struct wb_error *err) {
    struct api *api = follower->call->api;
    const char *tenant = follower->call->caller.tenant;
    const struct follower *each;
    size_t all = 0, own = 0;
    DL_FOREACH(api->followers, each) {
        all += *each->call->caller.tenant != '\0';
        own += text_equal(each->call->caller.tenant, tenant);
    }
    if (*tenant ? own >= MAX_OF_A_TENANT || all >= MAX_OF_TENANTS : own >= MAX_FOLLOWERS)
        return wb_fail(err, WB_THROTTLED, "too many event streams are open already");
    follower->timer = timer_new(api->loop, read_more, follower);
    DL_APPEND(api->followers, follower);
    return 0;
}

static void begin(struct call *call) {
    struct wb_error err;
    call->on_left = on_left;
    call->on_drained = on_drained;
    if (call_wants_events(call) && follow(call->state, &err) < 0)
        call_fail(call, &err);
    else
        read_more(call->state);
}

void v1_events(struct call *call) {
    struct follower *follower = NEW(struct follower);
    follower->call = call;
    call->state = follower;
    call->free_state = follower_free;
    struct wb_error err;
    if (read_request(follower, &err) < 0)
        call_fail(call, &err);
    else if (*call->session_id)
        call_check_owner(call, begin);
    else
        begin(call);
}
