#include <signal.h>
#include <string.h>
#include <strings.h>

#include "api/fields.h"
#include "api/v1/exec.h"
#include "api/v1/v1.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_OFFSET (UINT64_C(1) << 53) /* what a JSON number holds exactly */

typedef int exec_reader(struct exec *exec, json_t *body, struct wb_error *err);

static void read_and_perform(struct call *call, exec_reader *read) {
    struct exec *exec = exec_new(call);
    struct wb_error err;
    if (read(exec, call->json, &err) < 0)
        call_fail(call, &err);
    else
        exec_perform(exec);
}

static int read_program(struct exec *exec, const json_t *body, struct wb_error *err) {
    const char *script = NULL;
    if (field_text(body, "command", &script, err) < 0)
        return -1;
    if (!script == !field(body, "argv"))
        return wb_fail(err, WB_INVALID, "give either command or argv");
    exec->spec.kind = script ? JOB_SHELL : JOB_PROGRAM;
    if (script)
        strings_push(&exec->argv, xstrdup(script));
    else if (json_array_size(field(body, "argv")) == 0)
        return wb_fail(err, WB_INVALID, "argv: it must be a list of at least one string");
    return field_words(body, "argv", &exec->argv, err);
}

static int read_size(struct exec *exec, json_t *size, uint64_t columns, uint64_t rows,
                     struct wb_error *err) {
    if (fields_check(size, NAMES("cols", "rows"), err) < 0 ||
        field_quantity(size, "cols", WB_UNIT_COUNT, 1, UINT16_MAX, &columns, err) < 0 ||
        field_quantity(size, "rows", WB_UNIT_COUNT, 1, UINT16_MAX, &rows, err) < 0)
        return -1;
    exec->spec.columns = (uint16_t)columns;
    exec->spec.rows = (uint16_t)rows;
    return columns && rows ? 0 : wb_fail(err, WB_INVALID, "give both cols and rows");
}

static int read_terminal(struct exec *exec, json_t *pty, struct wb_error *err) {
    json_auto_t *usual = json_object();
    if (pty && !json_is_false(pty) &&
        read_size(exec, json_is_true(pty) ? usual : pty, 80, 24, err) < 0)
        return wb_explain(err, "pty");
    return 0;
}

static int read_stdin(struct exec *exec, const json_t *body, struct wb_error *err) {
    const json_t *given = field(body, "stdin");
    exec->spec.open_input = given && !json_is_false(given);
    exec->view.feeds = given && !json_is_boolean(given);
    exec->close_input = !exec->spec.columns;
    return exec->view.feeds ? field_bytes(body, "stdin", exec->base64, &exec->input, err) : 0;
}

static struct channel *start(struct exec *exec, struct link *link, struct wb_error *err) {
    (void)link;
    enum run_mode mode = exec->restart      ? RUN_IN_EACH_GENERATION
                         : exec->background ? RUN_BACKGROUND
                                            : RUN_FOREGROUND;
    exec->spec.id = exec->id;
    exec->spec.argv = (const char *const *)exec->argv.items;
    exec->spec.env = (const char *const *)exec->env.items;
    return hold_run(&exec->call->hold, &exec->spec, mode, &exec->view, &exec_events, exec, err);
}

static int read_start(struct exec *exec, json_t *body, struct wb_error *err) {
    const struct wb_cap_info *cap = &wb_caps[WB_CAP_COMMAND];
    if (fields_check(body,
                     NAMES("command", "argv", "cwd", "env", "stdin", "timeout", "background",
                           "restart", "if_generation", "pty", "encoding"),
                     err) < 0 ||
        field_flag(body, "restart", &exec->restart, err) < 0 || read_program(exec, body, err) < 0 ||
        field_text(body, "cwd", &exec->spec.cwd, err) < 0 ||
        field_env(body, "env", &exec->env, err) < 0 ||
        field_quantity(body, "timeout", WB_UNIT_MS, cap->min, cap->max, &exec->spec.timeout_ms,
                       err) < 0 ||
        field_quantity(body, "if_generation", WB_UNIT_COUNT, 1, UINT32_MAX, &exec->if_generation,
                       err) < 0 ||
        field_flag(body, "background", &exec->background, err) < 0 ||
        field_encoding(body, &exec->base64, err) < 0 ||
        read_terminal(exec, field(body, "pty"), err) < 0 || read_stdin(exec, body, err) < 0)
        return -1;
    if (exec->restart && (!exec->background || exec->view.feeds))
        return wb_fail(err, WB_INVALID,
                       "restart: it needs `background`, and takes no string as `stdin`");
    exec->act = start;
    exec->starts = true;
    exec->streaming = call_wants_events(exec->call);
    exec->view.mode = exec->streaming ? VIEW_FOLLOW : exec->background ? VIEW_NONE : VIEW_AT_EXIT;
    return 0;
}

void v1_exec(struct call *call) {
    read_and_perform(call, read_start);
}

static int read_last_event(struct exec *exec, const char *id, struct wb_error *err) {
    uint64_t *offsets = exec->view.offsets;
    const char *dash = strchr(id, '-');
    AUTO_FREE char *first = xstrndup(id, dash ? (size_t)(dash - id) : 0);
    if (!dash || unit_parse(WB_UNIT_COUNT, first, 0, MAX_OFFSET, &offsets[STREAM_OUT], err) < 0 ||
        unit_parse(WB_UNIT_COUNT, dash + 1, 0, MAX_OFFSET, &offsets[STREAM_ERR], err) < 0)
        return wb_fail(err, WB_INVALID, "Last-Event-ID: pass the id of an event of this stream");
    return 0;
}

static int read_watch(struct exec *exec, json_t *body, struct wb_error *err) {
    (void)body;
    const struct call *call = exec->call;
    const char *wait = http_query(call->request, "wait");
    const char *last_event = http_header(call->request, "Last-Event-ID");
    uint64_t *offsets = exec->view.offsets;
    if (query_number(call, "stdout_offset", 0, MAX_OFFSET, &offsets[STREAM_OUT], err) < 0 ||
        query_number(call, "stderr_offset", 0, MAX_OFFSET, &offsets[STREAM_ERR], err) < 0 ||
        query_encoding(call, &exec->base64, err) < 0 ||
        (last_event && read_last_event(exec, last_event, err) < 0))
        return -1;
    bool waits = wait && strcasecmp(wait, "true") == 0;
    if (wait && !waits && strcasecmp(wait, "false") != 0)
        return wb_fail(err, WB_INVALID, "wait: it must be true or false");
    exec->streaming = call_wants_events(call);
    exec->view.mode = exec->streaming ? VIEW_FOLLOW : waits ? VIEW_AT_EXIT : VIEW_SO_FAR;
    return 0;
}

void v1_get_exec(struct call *call) {
    read_and_perform(call, read_watch);
}

static int read_feed(struct exec *exec, json_t *body, struct wb_error *err) {
    exec->view.feeds = true;
    if (fields_check(body, NAMES("data", "encoding", "eof"), err) < 0 ||
        field_encoding(body, &exec->base64, err) < 0 ||
        field_flag(body, "eof", &exec->close_input, err) < 0)
        return -1;
    return field(body, "data") ? field_bytes(body, "data", exec->base64, &exec->input, err) : 0;
}

void v1_exec_stdin(struct call *call) {
    read_and_perform(call, read_feed);
}

static struct channel *send_signal(struct exec *exec, struct link *link, struct wb_error *err) {
    (void)err;
    if (exec->signal == SIGTERM || exec->signal == SIGINT || exec->signal == SIGKILL)
        exec->unmarked = session_unmark_restart(exec->call->hold.session, exec->id);
    return link_signal(link, exec->id, exec->signal, &exec_events, exec);
}

static int signal_named(const char *name) {
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    return 0;
}

static int read_signal(struct exec *exec, json_t *body, struct wb_error *err) {
    if (fields_check(body, NAMES("signal"), err) < 0)
        return -1;
    const char *name = json_string_value(field(body, "signal"));
    uint64_t number = SIGTERM;
    if (name && signal_named(name))
        number = (uint64_t)signal_named(name);
    else if (field_quantity(body, "signal", WB_UNIT_COUNT, 1, NSIG - 1, &number, err) < 0)
        return wb_fail(err, WB_INVALID, "signal: give a name such as TERM, or a number up to %d",
                       NSIG - 1);
    exec->signal = (int)number;
    exec->act = send_signal;
    return 0;
}

void v1_exec_signal(struct call *call) {
    read_and_perform(call, read_signal);
}

static struct channel *resize(struct exec *exec, struct link *link, struct wb_error *err) {
    (void)err;
    return link_resize(link, exec->id, exec->spec.columns, exec->spec.rows, &exec_events, exec);
}

static int read_resize(struct exec *exec, json_t *body, struct wb_error *err) {
    exec->act = resize;
    return read_size(exec, body, 0, 0, err);
}

void v1_exec_resize(struct call *call) {
    read_and_perform(call, read_resize);
}
