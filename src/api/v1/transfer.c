#include "api/v1/transfer.h"

#include <limits.h>
#include <string.h>

#include "api/fields.h"
#include "base/memory.h"
#include "base/text.h"

static void transfer_free(void *state) {
    struct transfer *transfer = state;
    operation_done(&transfer->operation);
    checkpoint_read_free(transfer->read);
    converter_free(transfer->converter);
    EVP_MD_CTX_free(transfer->hash);
    buffer_done(&transfer->listing);
    free(transfer);
}

void transfer_pause(const struct transfer *transfer, bool paused) {
    operation_pause(&transfer->operation, paused);
    if (transfer->read)
        checkpoint_read_pause(transfer->read, paused);
}

static void on_output(void *data, const char *bytes, size_t size) {
    struct transfer *transfer = data;
    if (transfer->kind->output)
        transfer->kind->output(transfer, bytes, size);
}

static void on_drained(void *data) {
    struct transfer *transfer = data;
    transfer->kind->drained(transfer);
}

static void on_done(void *data, const struct wb_error *outcome) {
    struct transfer *transfer = data;
    struct wb_error why = *outcome;
    checkpoint_read_free(transfer->read);
    transfer->read = NULL;
    if (why.code)
        call_fail(transfer->call, &why);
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
    static const struct operation_events reading = { .output = on_output, .done = on_done },
                                         feeding = { .drained = on_drained, .done = on_done };
    static const struct checkpoint_read_events stored = { .output = on_output, .done = on_done };
    const struct transfer_kind *kind = transfer->kind;
    struct call *call = transfer->call;
    if (kind->begin && kind->begin(transfer, err) < 0)
        return -1;
    if (call->hold.session)
        return operation_start(&transfer->operation, call,
                               NAMES(kind->operation, transfer->path, transfer->mode),
                               kind->uploads ? &feeding : &reading, err);
    transfer->read =
        engine_read(call->api->engine, call->record, kind->view, transfer->path, &stored, transfer);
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
