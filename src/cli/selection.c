#include "cli/selection.h"

#include "base/memory.h"
#include "cli/remote.h"

static json_t *fetch_page(struct http_client *client, const struct invocation *call,
                          const char *cursor, struct wb_error *err) {
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, "/v1/sessions?limit=1000");
    remote_add_query(&path, "state", invocation_text(call, OPTION_STATE));
    remote_add_query(&path, "cursor", cursor);
    const char *key;
    json_t *value;
    json_object_foreach(call->options[OPTION_LABEL], key, value) {
        AUTO_FREE char *label = xasprintf("%s=%s", key, json_string_value(value));
        remote_add_query(&path, "label", label);
    }
    return remote_call(client, "GET", path.data, NULL, REMOTE_PROMPT_MS, err);
}

json_t *selection_fetch(struct http_client *client, const struct invocation *call,
                        struct wb_error *err) {
    json_auto_t *sessions = json_array();
    json_auto_t *cursor = NULL;
    do {
        json_auto_t *page = fetch_page(client, call, json_string_value(cursor), err);
        if (!page)
            return NULL;
        json_array_extend(sessions, json_object_get(page, "sessions"));
        json_decref(cursor);
        cursor = json_incref(json_object_get(page, "next_cursor"));
    } while (json_is_string(cursor));
    return json_incref(sessions);
}
