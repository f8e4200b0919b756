/* The command events. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/feed.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "tenants/tenants.h"

/* Events come without end, so their columns have fixed widths. */
static void print_event(const struct invocation *call, json_t *event) {
    static const struct {
        const char *field;
        int width;
    } columns[] = { { "at", 24 }, { "id", 15 }, { "type", 19 }, { "session", 30 } };
    if (call->options[OPTION_JSON]) {
        print_json(event);
        return;
    }
    json_auto_t *rest = json_copy(event);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        AUTO_BUFFER struct buffer cell = { 0 };
        print_value(&cell, json_object_get(event, columns[i].field));
        printf("%-*s  ", columns[i].width, buffer_text(&cell));
        json_object_del(rest, columns[i].field);
    }
    const char *tenant = remote_text(event, "tenant");
    if (!*tenant || text_equal(tenant, DEFAULT_TENANT))
        json_object_del(rest, "tenant");
    print_line(rest);
}

static void events_path(struct buffer *path, const struct invocation *call, const char *after) {
    buffer_puts(path, "/v1/events");
    remote_add_query(path, "session", invocation_text(call, OPTION_SESSION));
    remote_add_query(path, "tenant", invocation_text(call, OPTION_TENANT));
    remote_add_query(path, "after", after);
}

static int list_events(struct http_client *client, const struct invocation *call,
                       struct wb_error *err) {
    json_auto_t *after = json_incref(call->options[OPTION_AFTER]);
    do {
        AUTO_BUFFER struct buffer path = { 0 };
        events_path(&path, call, json_string_value(after));
        remote_add_query(&path, "limit", "1000");
        json_auto_t *page = remote_call(client, "GET", path.data, NULL, REMOTE_PROMPT_MS, err);
        if (!page)
            return -1;
        json_t *events = json_object_get(page, "events"), *last = NULL;
        for (size_t i = 0; i < json_array_size(events); i++) {
            last = json_array_get(events, i);
            print_event(call, last);
        }
        json_decref(after);
        after = json_incref(json_object_get(last, "id"));
    } while (json_is_string(after));
    return 0;
}

static int on_event(void *call, const char *type, json_t *event, struct wb_error *err) {
    (void)type;
    print_event(call, event);
    return print_flush(err);
}

static int on_bytes(void *feed, const char *bytes, size_t size, struct wb_error *err) {
    return feed_receive(feed, bytes, size, err);
}

static int follow_events(struct http_client *client, const struct invocation *call,
                         struct wb_error *err) {
    AUTO_BUFFER struct buffer path = { 0 };
    events_path(&path, call, invocation_text(call, OPTION_AFTER));
    struct feed feed = { .handle = on_event, .data = (void *)call };
    struct http_call request = {
        .method = "GET", .path = path.data, .wants_events = true, .receive = on_bytes, .data = &feed
    };
    if (remote_send(client, &request, err) == 0)
        wb_fail(err, WB_UNAVAILABLE, "the daemon ended the stream; --after goes on from an event");
    feed_done(&feed);
    return -1;
}

int cli_events(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    return (call->options[OPTION_FOLLOW] ? follow_events : list_events)(client, call, err);
}
