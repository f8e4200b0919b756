#include "api/operation.h"

#include <sys/param.h>

#include "base/clock.h"

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    (void)offset;
    struct operation *operation = data;
    struct buffer *complaint = &operation->complaint;
    if (stream == STREAM_ERR)
        buffer_append(complaint, bytes, MIN(size, sizeof(struct wb_error) - complaint->size));
    else if (operation->events->output)
        operation->events->output(operation->call->state, bytes, size);
}

static void on_drained(void *data) {
    const struct operation *operation = data;
    operation->events->drained(operation->call->state);
}

/* The exit status is a wb_code, but the sandbox may not pass itself off as the daemon with it. */
static int explain(const struct operation *operation, const struct job_info *job,
                   struct wb_error *err) {
    if (job->status != JOB_EXITED && !hold_link(&operation->call->hold, err))
        return -1;
    if (job->status == JOB_OOM)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed at limits.memory");
    if (job->status != JOB_EXITED)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed inside the sandbox");
    enum wb_code code = job->exit_code;
    if (code == WB_OK)
        return 0;
    if (code == WB_DISK_FULL)
        session_count_cap_hit(operation->call->hold.session, WB_CAP_DISK);
    else if (code != WB_INVALID && code != WB_FORBIDDEN && code != WB_NOT_FOUND &&
             code != WB_CONFLICT && code != WB_TOO_LARGE && code != WB_UNSUPPORTED)
        code = WB_SYSTEM;
    return wb_fail(err, code, "%s", buffer_text(&operation->complaint));
}

static void on_done(void *data, const struct channel_result *result) {
    struct operation *operation = data;
    struct wb_error outcome = result->error;
    operation->channel = NULL;
    if (!outcome.code)
        (void)explain(operation, &result->job, &outcome);
    buffer_done(&operation->complaint);
    operation->events->done(operation->call->state, &outcome);
}

int operation_start(struct operation *operation, struct call *call, const char *const *argv,
                    const struct operation_events *events, struct wb_error *err) {
    static const struct channel_events of_channel = { .output = on_output,
                                                      .drained = on_drained,
                                                      .done = on_done };
    struct link *link = hold_link(&call->hold, err);
    if (!link)
        return -1;
    struct job_spec spec = { .kind = JOB_FILES,
                             .open_input = events->drained,
                             .timeout_ms = NEVER,
                             .output_limit = WIRE_WINDOW,
                             .argv = argv };
    struct view view = { .mode = VIEW_FOLLOW, .feeds = spec.open_input };
    *operation = (struct operation){ .call = call, .events = events };
    operation->channel = link_start(link, &spec, &view, &of_channel, operation);
    return 0;
}

void operation_done(struct operation *operation) {
    if (operation->channel)
        channel_cancel(operation->channel);
    operation->channel = NULL;
    buffer_done(&operation->complaint);
}

void operation_pause(const struct operation *operation, bool paused) {
    if (operation->channel)
        channel_pause(operation->channel, paused);
}
