/* Lists of sandboxes and of snapshots. The store has no index for some filters, so a page is
 * gathered from several of its own. */
#include <string.h>

#include "api/e2b/control.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_PAGE 100
#define MAX_ROUNDS 50 /* then a short page says where to go on */

struct listing {
    struct store_query query;
    char cursor[SESSION_ID_SIZE];
    uint64_t limit, started_after;
    bool of_snapshots, hides_running, hides_paused;
    char *template; /* NULL for any */
    unsigned rounds;
    json_t *found;
};

static void listing_free(void *state) {
    struct listing *listing = state;
    strings_done(&listing->query.labels);
    free(listing->template);
    json_decref(listing->found);
    free(listing);
}

static bool is_wanted(const struct listing *listing, const struct session_record *record) {
    if (listing->of_snapshots)
        return e2b_snapshot_is_kept(record);
    return record->state != STATE_STARTING && record->created_at >= listing->started_after &&
           !(session_is_paused(record, clock_unix_ms()) ? listing->hides_paused
                                                        : listing->hides_running) &&
           (!listing->template || text_equal(listing->template, record->template));
}

static void reply(struct call *call) {
    const struct listing *listing = call->state;
    if (*listing->cursor)
        call_add_header(call, "X-Next-Token", short_id(listing->cursor));
    call_reply(call, 200, json_incref(listing->found));
}

static void on_page(void *data, const struct store_result *page) {
    struct call *call = data;
    struct listing *listing = call->state;
    if (page->error.code) {
        call_fail(call, &page->error);
        return;
    }
    for (size_t i = 0; i < page->count; i++) {
        const struct session_record *record = &page->records[i];
        bool wanted = is_wanted(listing, record);
        if (wanted && json_array_size(listing->found) == listing->limit) {
            reply(call);
            return;
        }
        if (wanted)
            json_array_append_new(listing->found, listing->of_snapshots
                                                      ? e2b_snapshot_json(call, record)
                                                      : e2b_listed_json(call, record));
        TEXT_COPY(listing->cursor, record->id);
    }
    TEXT_COPY(listing->cursor, page->cursor);
    if (*page->cursor && call->request && ++listing->rounds < MAX_ROUNDS)
        engine_list(call->api->engine, &listing->query, on_page, call);
    else
        reply(call);
}

/* The SDKs encode each name and value twice, within the encoding of the query. */
static int read_metadata(const char *given, struct strings *labels, struct wb_error *err) {
    AUTO_FREE char *copy = xstrdup(given ? given : "");
    for (char *rest = *copy ? copy : NULL, *pair; (pair = strsep(&rest, "&"));) {
        if (!strchr(pair, '=') || labels->count == MAX_LABELS)
            return wb_fail(err, WB_INVALID, "metadata: give up to %d pairs, as KEY=VALUE&...",
                           MAX_LABELS);
        for (char *plus = pair; (plus = strchr(plus, '+'));)
            *plus = ' ';
        AUTO_FREE char *once = e2b_percent_decode(pair);
        strings_push(labels, e2b_percent_decode(once));
    }
    return 0;
}

static int read_states(const struct call *call, struct listing *listing, struct wb_error *err) {
    const struct http_request *request = call->request;
    listing->hides_running = http_query(request, "state");
    listing->hides_paused = listing->hides_running || !text_starts(http_path(request), "/v2/");
    for (const struct http_parameter *each = http_parameters(request); each->name; each++) {
        AUTO_FREE char *states = text_equal(each->name, "state") ? xstrdup(each->value) : NULL;
        for (char *rest = states, *state; (state = strsep(&rest, ","));) {
            if (field_check_name("state", state, NAMES("running", "paused"), err) < 0)
                return -1;
            *(text_equal(state, "paused") ? &listing->hides_paused : &listing->hides_running) =
                false;
        }
    }
    return 0;
}

static int read_sandbox_filters(struct call *call, struct listing *listing, struct wb_error *err) {
    const char *order = http_query(call->request, "order"),
               *template = http_query(call->request, "template");
    if (read_states(call, listing, err) < 0 ||
        query_time(call, "startedAfter", &listing->started_after, err) < 0 ||
        (order && field_check_name("order", order, NAMES("asc", "desc"), err) < 0))
        return -1;
    listing->query.newest_first = !text_equal(order, "asc");
    listing->template = template ? xstrdup(e2b_template_named(call, template)) : NULL;
    return read_metadata(http_query(call->request, "metadata"), &listing->query.labels, err);
}

static int read_snapshot_filters(struct call *call, struct listing *listing, struct wb_error *err) {
    (void)err;
    const char *source = http_query(call->request, "sandboxID"),
               *name = http_query(call->request, "name");
    listing->of_snapshots = listing->query.newest_first = true;
    listing->query.state = STORE_SNAPSHOTS;
    if (source) {
        e2b_take_sandbox_id(call, source);
        strings_push(&listing->query.labels, xasprintf(LABEL_SNAPSHOT_OF "=%s", call->session_id));
    }
    if (name)
        strings_push(&listing->query.labels, e2b_snapshot_name_label(name));
    return 0;
}

static void list(struct call *call,
                 int (*read_filters)(struct call *, struct listing *, struct wb_error *)) {
    struct listing *listing = call->state = NEW(struct listing);
    call->free_state = listing_free;
    *listing = (struct listing){ .limit = MAX_PAGE, .found = json_array() };
    listing->query =
        (struct store_query){ .tenant = *call->caller.tenant ? call->caller.tenant : NULL,
                              .cursor = listing->cursor,
                              .limit = MAX_PAGE + 1 };
    const char *token = http_query(call->request, "nextToken");
    struct wb_error err;
    if (query_number(call, "limit", 1, MAX_PAGE, &listing->limit, &err) < 0 ||
        read_filters(call, listing, &err) < 0) {
        call_fail(call, &err);
    } else if (token && *token && strlen(token) != SHORT_ID_LENGTH) {
        call_deny(call, WB_INVALID, "nextToken: pass the X-Next-Token of an earlier page");
    } else {
        if (token && *token)
            (void)stpcpy(stpcpy(listing->cursor, SESSION_ID_PREFIX), token);
        engine_list(call->api->engine, &listing->query, on_page, call);
    }
}

void e2b_list_sandboxes(struct call *call) {
    list(call, read_sandbox_filters);
}

void e2b_list_snapshots(struct call *call) {
    list(call, read_snapshot_filters);
}
