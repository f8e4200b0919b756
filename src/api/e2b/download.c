/* GET /files. A browser may follow a signed link here, so a file is never shown as a page. */
#include <string.h>

#include "api/e2b/data.h"
#include "api/operation.h"
#include "base/memory.h"
#include "http/client.h"

struct download {
    struct call *call;
    char *path;
    struct operation operation;
};

static void download_free(void *state) {
    struct download *download = state;
    operation_done(&download->operation);
    free(download->path);
    free(download);
}

/* The head waits for the first byte, so that a missing file is still a 404. */
static void begin_reply(const struct download *download) {
    struct call *call = download->call;
    if (call->replying)
        return;
    AUTO_BUFFER struct buffer disposition = { 0 };
    buffer_puts(&disposition, "attachment; filename*=UTF-8''");
    http_client_escape(&disposition, strrchr(download->path, '/') + 1);
    call_add_header(call, "Content-Disposition", disposition.data);
    call_add_header(call, "X-Content-Type-Options", "nosniff");
    call_begin_stream(call, "application/octet-stream");
}

static void on_output(void *state, const char *bytes, size_t size) {
    const struct download *download = state;
    begin_reply(download);
    if (!http_write(download->call->request, bytes, size))
        operation_pause(&download->operation, true);
}

static void on_done(void *state, const struct wb_error *outcome) {
    const struct download *download = state;
    if (outcome->code) {
        call_fail(download->call, outcome);
        return;
    }
    begin_reply(download);
    call_finish_stream(download->call, true);
}

static void resume(struct call *call) {
    operation_pause(&((struct download *)call->state)->operation, false);
}

static void begin(struct call *call) {
    static const struct operation_events events = { .output = on_output, .done = on_done };
    struct download *download = call->state;
    struct wb_error err;
    call->on_left = call_free;
    call->on_drained = resume;
    if (!call->request)
        call_free(call);
    else if (operation_start(&download->operation, call, NAMES("get", download->path), &events,
                             &err) < 0)
        call_fail(call, &err);
}

void e2b_download(struct call *call) {
    struct download *download = call->state = NEW(struct download);
    call->free_state = download_free;
    struct wb_error err;
    *download = (struct download){
        .call = call, .path = e2b_path_resolve(http_query(call->request, "path") ?: "", &err)
    };
    if (download->path)
        call_use_session(call, USE_TO_WORK, begin);
    else
        call_fail(call, &err);
}
