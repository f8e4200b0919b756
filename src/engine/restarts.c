/* Background commands that each new generation runs again. The record keeps each as JSON. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

#define MAX_RESTARTS 32
#define MAX_RESTART_BYTES (256 * KIB)

static json_t *list_of(const char *const *items) {
    struct strings list = { .items = (char **)items };
    while (items && items[list.count])
        list.count++;
    return json_of_strings(&list);
}

int restarts_add(struct session *session, const struct job_spec *spec, struct wb_error *err) {
    struct strings *restarts = &session->record.restarts;
    /* clang-format off */
    json_auto_t *command = json_pack("{ss sb sb si si sI ss so so}",
        "id", command_id_format(spec->id).text,
        "shell", spec->kind == JOB_SHELL,
        "stdin", spec->open_input,
        "cols", spec->columns, "rows", spec->rows,
        "timeout", (json_int_t)spec->timeout_ms,
        "cwd", spec->cwd ? spec->cwd : "",
        "argv", list_of(spec->argv),
        "env", list_of(spec->env));
    /* clang-format on */
    AUTO_BUFFER struct buffer text = { 0 };
    json_append(&text, command);
    size_t bytes = text.size;
    for (size_t i = 0; i < restarts->count; i++)
        bytes += strlen(restarts->items[i]);
    if (restarts->count >= MAX_RESTARTS || bytes > MAX_RESTART_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "restart: more than %d such commands, or 256KiB in all",
                       MAX_RESTARTS);
    strings_push(restarts, xstrdup(text.data));
    persist(session, NULL, NULL);
    return 0;
}

static uint64_t id_of(const json_t *command) {
    const char *id = json_string_value(json_object_get(command, "id"));
    return id ? command_id_parse(id) : 0;
}

bool session_unmark_restart(struct session *session, uint64_t id) {
    struct strings *restarts = &session->record.restarts;
    AUTO_STRINGS struct strings all = strings_take(restarts);
    for (size_t i = 0; i < all.count; i++) {
        json_auto_t *command = json_loads(all.items[i], 0, NULL);
        if (id_of(command) != id)
            strings_push(restarts, xstrdup(all.items[i]));
    }
    bool was_marked = restarts->count < all.count;
    if (was_marked && session->record.state != STATE_ENDED)
        persist(session, NULL, NULL);
    return was_marked;
}

static void on_started(void *data, const struct channel_result *result) {
    struct session *session = data;
    if (result->error.code && session->sandbox) {
        log_warn("cannot restart a command", "session", session->record.id);
        events_announce(session->engine,
                        event_new("restart.failed", &session->record,
                                  json_pack("{so}", "error", json_text(result->error.message))));
    }
    session_release(session);
}

static void run_again(struct session *session, const json_t *command) {
    static const struct channel_events events = { .done = on_started };
    AUTO_STRINGS struct strings argv = json_to_strings(json_object_get(command, "argv"));
    AUTO_STRINGS struct strings env = json_to_strings(json_object_get(command, "env"));
    struct job_spec spec = {
        .id = id_of(command),
        .kind = json_is_true(json_object_get(command, "shell")) ? JOB_SHELL : JOB_PROGRAM,
        .open_input = json_is_true(json_object_get(command, "stdin")),
        .columns = (uint16_t)json_integer_value(json_object_get(command, "cols")),
        .rows = (uint16_t)json_integer_value(json_object_get(command, "rows")),
        .timeout_ms = (uint64_t)json_integer_value(json_object_get(command, "timeout")),
        .cwd = json_string_value(json_object_get(command, "cwd")),
        .argv = (const char *const *)argv.items,
        .env = (const char *const *)env.items,
    };
    if (argv.count > 0)
        command_start(session, NULL, &spec, &(struct view){ .mode = VIEW_NONE }, &events,
                      session_hold(session));
}

void restarts_run(struct session *session) {
    const struct strings *restarts = &session->record.restarts;
    for (size_t i = 0; i < restarts->count; i++) {
        json_auto_t *command = json_loads(restarts->items[i], 0, NULL);
        run_again(session, command);
    }
}
