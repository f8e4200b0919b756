#include "cli/remote.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"
#include "loop/json.h"

#define DEFAULT_URL "http://127.0.0.1:7070"
#define MAX_VALUE_BYTES 4096
#define START_ONE "start one with `warmbox serve`, or set WARMBOX_URL and WARMBOX_TOKEN"

static bool is_missing(const char *folder, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return access(path, F_OK) < 0 && errno == ENOENT;
}

/* The user's own if a daemon has used it, and otherwise root's. */
static char *find_state_dir(void) {
    char *own = config_default_state_dir();
    if (!is_missing(own, "url") || !is_missing(own, "token"))
        return own;
    free(own);
    return xstrdup(CONFIG_SYSTEM_STATE_DIR);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Trims a value that is going into a request, where a line break would start a new header. */
static char *clean_value(const char *text, const char *source, struct wb_error *err) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF", blanks[] = " \t\r\n";
    if (text_starts(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text += strspn(text, blanks);
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (length > 0 && length <= MAX_VALUE_BYTES && !text[length + strspn(text + length, blanks)])
        return xstrndup(text, length);
    wb_fail(err, WB_INVALID, "%s must hold one word of up to %d ASCII characters", source,
            MAX_VALUE_BYTES);
    return NULL;
}

static char *find_value(const char *name, const char *folder, const char *file,
                        struct wb_error *err) {
    if (variable(name))
        return clean_value(variable(name), name, err);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, 2 * MAX_VALUE_BYTES, &text) == 0)
        return clean_value(buffer_text(&text), path, err);
    wb_fail(err, WB_INVALID, "cannot read %s: %s; %sset %s", path, strerror(errno),
            errno == EACCES ? "use sudo, or " : "", name);
    return NULL;
}

int remote_locate(char **url, char **token, struct wb_error *err) {
    AUTO_FREE char *folder = find_state_dir();
    bool has_url = variable("WARMBOX_URL"), has_token = variable("WARMBOX_TOKEN");
    if (!has_url && !has_token && is_missing(folder, "url"))
        return wb_fail(err, WB_UNAVAILABLE,
                       "no daemon is running in the default state folder; " START_ONE);
    *token = find_value("WARMBOX_TOKEN", folder, "token", err);
    if (!*token)
        return -1;
    *url = find_value("WARMBOX_URL", folder, "url", err);
    if (!*url && !has_url && has_token)
        *url = xstrdup(DEFAULT_URL);
    return *url ? 0 : -1;
}

struct http_client *remote_find(struct wb_error *err) {
    AUTO_FREE char *url = NULL, *token = NULL;
    if (remote_locate(&url, &token, err) < 0)
        return NULL;
    return http_client_new(url, token, variable("WARMBOX_URL") && variable("WARMBOX_TOKEN"), err);
}

static enum wb_code code_of(long status) {
    switch (status) {
    case 400:
        return WB_INVALID;
    case 403:
        return WB_FORBIDDEN;
    case 404:
        return WB_NOT_FOUND;
    case 409:
        return WB_CONFLICT;
    case 410:
        return WB_ENDED;
    case 413:
        return WB_TOO_LARGE;
    default:
        return WB_SYSTEM;
    }
}

static int explain_refusal(const struct http_call *call, struct wb_error *err) {
    json_auto_t *reply = json_loads(buffer_text(&call->reply), 0, NULL);
    const char *message = remote_text(json_object_get(reply, "error"), "message");
    if (call->status == 401)
        return wb_fail(
            err, WB_UNAUTHORIZED,
            "the daemon refused the token; set WARMBOX_TOKEN to what its token file holds");
    if (!*message)
        return wb_fail(err, WB_SYSTEM, "HTTP status %ld, not from warmbox; check WARMBOX_URL",
                       call->status);
    bool is_lost =
        text_equal(remote_text(json_object_get(reply, "error"), "code"), "checkpoint_lost");
    return wb_fail(err, is_lost ? WB_CHECKPOINT_LOST : code_of(call->status), "%s", message);
}

int remote_send(struct http_client *client, struct http_call *call, struct wb_error *err) {
    int result = http_client_send(client, call, err);
    if (result == 0 && call->status < 300)
        return 0;
    if (result == 0)
        explain_refusal(call, err);
    else if (err->code == WB_UNAVAILABLE)
        wb_fail(err, WB_UNAVAILABLE, "%s; " START_ONE, err->message);
    buffer_done(&call->reply);
    return -1;
}

json_t *remote_call(struct http_client *client, const char *method, const char *path,
                    const json_t *body, long timeout_ms, struct wb_error *err) {
    AUTO_BUFFER struct buffer json = { 0 };
    if (body)
        json_append(&json, body);
    struct http_call call = {
        .method = method, .path = path, .json = json.data, .timeout_ms = timeout_ms
    };
    if (remote_send(client, &call, err) < 0)
        return NULL;
    json_t *reply = call.status == 204 ? json_null()
                                       : json_loadb(buffer_text(&call.reply), call.reply.size,
                                                    JSON_ALLOW_NUL, NULL);
    buffer_done(&call.reply);
    if (!reply)
        wb_fail(err, WB_SYSTEM, "the reply is not JSON, so not from warmbox; check WARMBOX_URL");
    return reply;
}

int remote_tell(struct http_client *client, const char *method, const char *path,
                const json_t *body, struct wb_error *err) {
    json_auto_t *reply = remote_call(client, method, path, body, REMOTE_PROMPT_MS, err);
    return reply ? 0 : -1;
}

json_t *remote_list(struct http_client *client, const char *path, const char *field,
                    struct wb_error *err) {
    json_auto_t *items = json_array();
    json_auto_t *cursor = NULL;
    do {
        AUTO_BUFFER struct buffer query = { 0 };
        buffer_puts(&query, path);
        remote_add_query(&query, "limit", "1000");
        remote_add_query(&query, "cursor", json_string_value(cursor));
        json_auto_t *page = remote_call(client, "GET", query.data, NULL, REMOTE_PROMPT_MS, err);
        if (!page)
            return NULL;
        json_array_extend(items, json_object_get(page, field));
        json_decref(cursor);
        cursor = json_incref(json_object_get(page, "next_cursor"));
    } while (json_is_string(cursor));
    return json_incref(items);
}

json_t *remote_once(const char *method, const char *path, const json_t *body,
                    struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    long timeout_ms = text_equal(method, "GET") ? REMOTE_PROMPT_MS : REMOTE_PATIENT;
    return client ? remote_call(client, method, path, body, timeout_ms, err) : NULL;
}

json_t *remote_ask(const char *method, const char *session, const char *route, const json_t *body,
                   struct wb_error *err) {
    AUTO_FREE char *path = remote_session_path(session, route);
    return remote_once(method, path, body, err);
}

char *remote_path(const char *collection, const char *id, const char *rest) {
    AUTO_BUFFER struct buffer escaped = { 0 };
    http_client_escape(&escaped, id);
    return xasprintf("%s/%s%s", collection, buffer_text(&escaped), rest);
}

char *remote_session_path(const char *id, const char *rest) {
    return remote_path("/v1/sessions", id, rest);
}

void remote_add_query(struct buffer *path, const char *name, const char *value) {
    if (!value)
        return;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    http_client_escape(path, value);
}

const char *remote_text(const json_t *reply, const char *field) {
    const char *text = json_string_value(json_object_get(reply, field));
    return text ? text : "";
}

double remote_number(const json_t *reply, const char *field) {
    return json_number_value(json_object_get(reply, field));
}
