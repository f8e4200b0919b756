/* The calls about commands that neither start nor feed one. */
#include <signal.h>

#include "api/e2b/data.h"
#include "base/memory.h"
#include "base/text.h"

int e2b_read_selector(const json_t *message, uint64_t *job, struct wb_error *err) {
    const json_t *selector = field(message, "process");
    uint64_t pid = 0;
    if (field(selector, "tag"))
        return wb_fail(err, WB_UNSUPPORTED, "warmbox does not offer to select a process by tag");
    if (field_quantity(selector, "pid", WB_UNIT_COUNT, 0, UINT32_MAX, &pid, err) < 0)
        return -1;
    *job = JOB_WITH_PID(pid);
    return 0;
}

int e2b_read_terminal(const json_t *message, struct job_spec *spec, struct wb_error *err) {
    const json_t *size = field(field(message, "pty"), "size");
    uint64_t columns = 80, rows = 24;
    if (field_quantity(size, "cols", WB_UNIT_COUNT, 1, UINT16_MAX, &columns, err) < 0 ||
        field_quantity(size, "rows", WB_UNIT_COUNT, 1, UINT16_MAX, &rows, err) < 0)
        return -1;
    if (field(message, "pty")) {
        spec->columns = (uint16_t)columns;
        spec->rows = (uint16_t)rows;
    }
    return 0;
}

static void on_signalled(void *call, const struct channel_result *result) {
    struct wb_error why = result->error;
    why.code = why.code == WB_CONFLICT ? WB_NOT_FOUND : why.code; /* it has ended */
    if (why.code)
        call_fail(call, &why);
    else
        call_reply(call, 200, json_object());
}

static int read_signal(const json_t *message, int *number, struct wb_error *err) {
    const json_t *given = field(message, "signal");
    const char *name = json_string_value(given);
    *number = text_equal(name, "SIGNAL_SIGKILL") || json_integer_value(given) == SIGKILL   ? SIGKILL
              : text_equal(name, "SIGNAL_SIGTERM") || json_integer_value(given) == SIGTERM ? SIGTERM
                                                                                           : 0;
    return *number
               ? 0
               : wb_fail(err, WB_INVALID, "signal: it must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

static void send_signal(struct call *call) {
    static const struct channel_events events = { .done = on_signalled };
    uint64_t job = 0;
    int number = 0;
    struct wb_error err;
    struct link *link = hold_link(&call->hold, &err);
    if (!link || e2b_read_selector(call->json, &job, &err) < 0 ||
        read_signal(call->json, &number, &err) < 0)
        call_fail(call, &err);
    else
        link_signal(link, job, number, &events, call);
}

void e2b_signal(struct call *call) {
    call_use_session(call, USE_TO_WORK, send_signal);
}

static void resize(struct call *call) {
    static const struct channel_events events = { .done = on_signalled };
    struct job_spec spec = { 0 };
    struct wb_error err;
    struct link *link = hold_link(&call->hold, &err);
    if (!link || e2b_read_selector(call->json, &spec.id, &err) < 0 ||
        e2b_read_terminal(call->json, &spec, &err) < 0)
        call_fail(call, &err);
    else if (!spec.columns)
        call_reply(call, 200, json_object());
    else
        link_resize(link, spec.id, spec.columns, spec.rows, &events, call);
}

void e2b_resize(struct call *call) {
    call_use_session(call, USE_TO_WORK, resize);
}

/* Each running job's note is asked for in turn. One that has none was not started through here. */
struct census {
    struct buffer jobs; /* of struct job_info */
    json_t *processes;
};

static void census_free(void *state) {
    struct census *census = state;
    buffer_done(&census->jobs);
    json_decref(census->processes);
    free(census);
}

static void ask_next(struct call *call);

static void on_note(void *data, const struct channel_result *result) {
    struct call *call = data;
    struct census *census = call->state;
    const struct job_info *job = (const void *)census->jobs.data;
    json_auto_t *process = result->error.code ? NULL : json_loads(result->note, 0, NULL);
    if (json_object_set_new(process, "pid", json_integer(job->pid)) == 0)
        json_array_append(census->processes, process);
    buffer_consume(&census->jobs, sizeof *job);
    ask_next(call);
}

static void ask_next(struct call *call) {
    static const struct channel_events events = { .done = on_note };
    const struct census *census = call->state;
    struct wb_error err;
    struct link *link = hold_link(&call->hold, &err);
    if (!link)
        call_fail(call, &err);
    else if (census->jobs.size > 0)
        link_note(link, ((const struct job_info *)(const void *)census->jobs.data)->id, &events,
                  call);
    else
        call_reply(call, 200, json_pack("{sO}", "processes", census->processes));
}

static void on_listed(void *data, const struct channel_result *result) {
    struct call *call = data;
    struct census *census = call->state;
    for (size_t i = 0; i < result->job_count; i++)
        if (result->jobs[i].status == JOB_RUNNING)
            buffer_append(&census->jobs, &result->jobs[i], sizeof *result->jobs);
    if (result->error.code)
        call_fail(call, &result->error);
    else
        ask_next(call);
}

static void list(struct call *call) {
    static const struct channel_events events = { .done = on_listed };
    struct wb_error err;
    struct link *link = hold_link(&call->hold, &err);
    if (link)
        link_list(link, &events, call);
    else
        call_fail(call, &err);
}

void e2b_list_processes(struct call *call) {
    struct census *census = call->state = NEW(struct census);
    census->processes = json_array();
    call->free_state = census_free;
    call_use_session(call, USE_TO_WATCH, list);
}
