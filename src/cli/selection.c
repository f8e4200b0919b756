#include "cli/selection.h"

#include "base/memory.h"
#include "cli/remote.h"

json_t *selection_fetch(struct http_client *client, const struct invocation *call,
                        struct wb_error *err) {
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_puts(&path, "/v1/sessions");
    remote_add_query(&path, "state", invocation_text(call, OPTION_STATE));
    remote_add_query(&path, "tenant", invocation_text(call, OPTION_TENANT));
    const char *key;
    json_t *value;
    json_object_foreach(call->options[OPTION_LABEL], key, value) {
        AUTO_FREE char *label = xasprintf("%s=%s", key, json_string_value(value));
        remote_add_query(&path, "label", label);
    }
    return remote_list(client, path.data, "sessions", err);
}
