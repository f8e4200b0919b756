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
    checkpoint_read_free(transfer->read);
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

void transfer_pause(const struct transfer *transfer, bool paused) {
    if (transfer->channel)
        channel_pause(transfer->channel, paused);
    if (transfer->read)
        checkpoint_read_pause(transfer->read, paused);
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
    if (job->status != JOB_EXITED && !hold_link(&transfer->call->hold, err))
        return -1;
    if (job->status == JOB_OOM)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed at limits.memory");
    if (job->status != JOB_EXITED)
        return wb_fail(err, WB_CONFLICT, "the file operation was killed inside the sandbox");
    enum wb_code code = job->exit_code;
    if (code == WB_OK)
        return 0;
    if (code == WB_DISK_FULL)
        session_count_cap_hit(transfer->call->hold.session, WB_CAP_DISK);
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

static void on_stored_bytes(void *data, const char *bytes, size_t size) {
    struct transfer *transfer = data;
    transfer->kind->output(transfer, bytes, size);
}

static void on_read(void *data, const struct wb_error *outcome) {
    struct transfer *transfer = data;
    struct wb_error why = *outcome;
    checkpoint_read_free(transfer->read);
    transfer->read = NULL;
    if (why.code)
        transfer_fail(transfer, &why);
    else
        transfer->kind->succeeded(transfer);
}

static int read_query(struct transfer *transfer, struct wb_error *err) {
    const struct transfer_kind *kind = transfer->kind;
    const struct http_request *request = transfer->call->request;
    const char *path = http_query(request, "path"), *mode = http_query(request, "mode");
    if ((!path || !*path) && !kind->of_folder)
        return wb_fail(err, WB_INVALID, "path: name the file, as ?path=");
    if (path && (text_equal(path, "~") || text_starts(path, "~/")))
        return wb_fail(err, WB_INVALID, "path: ~ is not expanded; write /home/user, or ./~");
    if (path && strlen(path) >= PATH_MAX)
        return wb_fail(err, WB_INVALID, "path: longer than %d bytes", PATH_MAX - 1);
    if (mode && read_mode(&mode, err) < 0)
        return -1;
    transfer->path = path && *path ? path : ".";
    transfer->mode = !mode && kind->uploads && !kind->of_folder ? "" : mode;
    return 0;
}

static int start_operation(struct transfer *transfer, struct wb_error *err) {
    static const struct channel_events events = { .output = on_output,
                                                  .drained = on_drained,
                                                  .done = on_done };
    static const struct checkpoint_read_events stored = { .output = on_stored_bytes,
                                                          .done = on_read };
    const struct transfer_kind *kind = transfer->kind;
    const struct call *call = transfer->call;
    struct link *link = call->hold.session ? hold_link(&call->hold, err) : NULL;
    if ((call->hold.session && !link) || (kind->begin && kind->begin(transfer, err) < 0))
        return -1;
    struct job_spec spec = {
        .kind = JOB_FILES,
        .open_input = kind->uploads,
        .timeout_ms = NEVER,
        .output_limit = WIRE_WINDOW,
        .argv = (const char *[]){ kind->operation, transfer->path, transfer->mode, NULL },
    };
    struct view view = { .mode = VIEW_FOLLOW, .feeds = kind->uploads };
    if (link)
        transfer->channel = link_start(link, &spec, &view, &events, transfer);
    else
        transfer->read = engine_read(call->api->engine, call->record, kind->view, transfer->path,
                                     &stored, transfer);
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
    struct wb_error err;
    if (read_query(transfer, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    http_pause(call->request, true); /* no byte of the body may pass before it has a place to go */
    call_use_session(call, kind->view == CHECKPOINT_VOLUME ? USE_TO_WORK : USE_TO_READ, on_session);
}
