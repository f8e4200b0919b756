#include "api/v1/transfer.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

static void transfer_free(void *state) {
    struct transfer *transfer = state;
    if (transfer->channel)
        channel_cancel(transfer->channel);
    converter_free(transfer->converter);
    EVP_MD_CTX_free(transfer->hash);
    buffer_done(&transfer->complaint);
    buffer_done(&transfer->listing);
    free(transfer);
}

void transfer_fail(struct transfer *transfer, const struct wb_error *why) {
    if (transfer->replying)
        call_finish_stream(transfer->call, false);
    else
        call_fail(transfer->call, why);
}

static void on_output(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    (void)offset;
    struct transfer *transfer = data;
    struct buffer *complaint = &transfer->complaint;
    if (stream == STREAM_ERR)
        buffer_append(complaint, bytes, MIN(size, sizeof(struct wb_error) - complaint->size));
    else if (transfer->kind->output)
        transfer->kind->output(transfer, bytes, size);
}

static void on_drained(void *data) {
    struct transfer *transfer = data;
    transfer->kind->drained(transfer);
}

/* The exit status is a wb_code, but the sandbox may not pass itself off as the daemon with it. */
static int explain(const struct transfer *transfer, const struct job_info *job,
                   struct wb_error *err) {
    if (job->status != JOB_EXITED && !session_link(transfer->call->session, err))
        return -1;
    if (job->status == JOB_OOM)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed at limits.memory");
    if (job->status != JOB_EXITED)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed inside the sandbox");
    enum wb_code code = job->exit_code;
    if (code == WB_OK)
        return 0;
    if (code == WB_DISK_FULL)
        session_count_cap_hit(transfer->call->session, WB_CAP_DISK);
    else if (code != WB_INVALID && code != WB_FORBIDDEN && code != WB_NOT_FOUND &&
             code != WB_CONFLICT && code != WB_TOO_LARGE)
        code = WB_SYSTEM;
    return wb_fail(err, code, "%s", buffer_text(&transfer->complaint));
}

static void on_done(void *data, const struct channel_result *result) {
    struct transfer *transfer = data;
    struct wb_error why = result->error;
    transfer->channel = NULL;
    if (why.code || explain(transfer, &result->job, &why) < 0)
        transfer_fail(transfer, &why);
    else
        transfer->kind->succeeded(transfer);
}

static int read_mode(const char **mode, struct wb_error *err) {
    *mode += text_starts(*mode, "0o") ? 2 : 0;
    size_t digits = strlen(*mode);
    if (digits == 0 || digits > 5 || strspn(*mode, "01234567") != digits ||
        strtol(*mode, NULL, 8) > 07777)
        return wb_fail(err, WB_INVALID, "mode: write it in octal, such as 644 or 0755");
    return 0;
}

static int start_operation(struct transfer *transfer, struct wb_error *err) {
    static const struct channel_events events = { .output = on_output,
                                                  .drained = on_drained,
                                                  .done = on_done };
    const struct transfer_kind *kind = transfer->kind;
    const struct call *call = transfer->call;
    const char *path = http_query(call->request, "path"), *mode = http_query(call->request, "mode");
    if ((!path || !*path) && !kind->of_folder)
        return wb_fail(err, WB_INVALID, "path: name the file, as ?path=");
    if (path && (text_equal(path, "~") || text_starts(path, "~/")))
        return wb_fail(err, WB_INVALID, "path: ~ is not expanded; write /home/user, or ./~");
    if (path && strlen(path) >= PATH_MAX)
        return wb_fail(err, WB_INVALID, "path: longer than %d bytes", PATH_MAX - 1);
    struct link *link = session_link(call->session, err);
    if (!link || (mode && read_mode(&mode, err) < 0))
        return -1;
    if (!mode && kind->uploads && !kind->of_folder)
        mode = "";

    struct job_spec spec = { .kind = JOB_FILES,
                             .open_input = kind->uploads,
                             .timeout_ms = NEVER,
                             .output_limit = WIRE_WINDOW,
                             .argv = (const char *[]){ kind->operation, path && *path ? path : ".",
                                                       mode, NULL } };
    struct view view = { .mode = VIEW_FOLLOW, .feeds = kind->uploads };
    if (kind->begin && kind->begin(transfer, err) < 0)
        return -1;
    transfer->channel = link_start(link, &spec, &view, &events, transfer);
    return 0;
}

static void on_session(struct call *call) {
    struct wb_error err;
    call->on_left = call_free;
    if (!call->request)
        call_free(call);
    else if (start_operation(call->state, &err) < 0)
        call_fail(call, &err);
    else
        http_pause(call->request, false);
}

void transfer_start(struct call *call, const struct transfer_kind *kind) {
    struct transfer *transfer = NEW(struct transfer);
    transfer->call = call;
    transfer->kind = kind;
    call->state = transfer;
    call->free_state = transfer_free;
    http_pause(call->request, true); /* no byte of the body may pass before it has a place to go */
    call_use_session(call, on_session);
}
