#include "cli/mcp/protocol.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/remote.h"
#include "loop/json.h"

/* Clients can restart their timeout for a request at each report. */
#define PROGRESS_MS (2 * SECOND_MS)
#define INSTRUCTIONS                                                                               \
    "These tools work in one isolated Linux sandbox, and never on the user's machine. Its "        \
    "working folder is /workspace. "                                                               \
    "Files last from call to call. An idle sandbox is frozen, and in the end loses its "           \
    "processes. "                                                                                  \
    "Lines in [brackets] at the end of a result tell how the call went and how to go on."

/* Newest first. The tools mean the same in each, and a client passes over fields that it lacks. */
static const char *const versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05",
                                        NULL };

/* Takes `message`. */
static void send_message(struct mcp_protocol *protocol, json_t *message) {
    json_append(&protocol->output, message);
    buffer_puts(&protocol->output, "\n");
    json_decref(message);
}

/* Takes `result`. */
static void reply(void *protocol, json_t *id, json_t *result) {
    send_message(protocol, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result));
}

static void refuse(void *protocol, json_t *id, enum rpc_code code, const char *message) {
    send_message(protocol, json_pack("{ss sO s{si so}}", "jsonrpc", "2.0", "id", id, "error",
                                     "code", code, "message", json_text(message)));
}

/* A client that asks for an unknown version is offered the newest, and may then leave. */
static void initialize(struct mcp_protocol *protocol, json_t *id, const json_t *params) {
    const char *wanted = remote_text(params, "protocolVersion");
    /* clang-format off */
    reply(protocol, id, json_pack("{ss s{s{}} s{ss ss} ss}",
        "protocolVersion", text_index(wanted, versions) < 0 ? versions[0] : wanted,
        "capabilities", "tools",
        "serverInfo", "name", "warmbox", "version", WARMBOX_VERSION,
        "instructions", INSTRUCTIONS));
    /* clang-format on */
}

static void start_call(struct mcp_protocol *protocol, json_t *id, const struct mcp_tool *tool,
                       json_t *arguments, json_t *progress_token) {
    struct wb_error err;
    struct mcp_worker *worker = mcp_workers_start(&protocol->workers, id, tool, arguments, &err);
    if (!worker) {
        struct mcp_call refused = { .failed = true };
        mcp_note(&refused, "error: %s", err.message);
        reply(protocol, id, mcp_call_finish(&refused));
    } else if (rpc_is_id(progress_token)) {
        worker->progress_token = json_incref(progress_token);
        worker->progress_at_ms = worker->began_ms + PROGRESS_MS;
    }
}

/* Wrong values among the arguments are the tool's to report, so that the model gets to see them. */
static void call_tool(struct mcp_protocol *protocol, json_t *id, const json_t *params) {
    struct wb_error err;
    const struct mcp_tool *tool = mcp_tool_find(remote_text(params, "name"), &err);
    json_t *arguments = json_object_get(params, "arguments");
    if (!tool)
        refuse(protocol, id, RPC_INVALID_PARAMS, err.message);
    else if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        refuse(protocol, id, RPC_INVALID_PARAMS, "arguments: it must be an object");
    else
        start_call(protocol, id, tool, json_is_object(arguments) ? arguments : NULL,
                   json_object_get(json_object_get(params, "_meta"), "progressToken"));
}

static void on_request(struct mcp_protocol *protocol, json_t *id, const char *method,
                       const json_t *params) {
    AUTO_FREE char *unknown = xasprintf("unknown method \"%.100s\"", method);
    if (mcp_workers_find(&protocol->workers, id))
        refuse(protocol, id, RPC_INVALID_REQUEST, "id: a request in flight has it already");
    else if (text_equal(method, "initialize"))
        initialize(protocol, id, params);
    else if (text_equal(method, "ping"))
        reply(protocol, id, json_object());
    else if (text_equal(method, "tools/list"))
        reply(protocol, id, json_pack("{so}", "tools", mcp_tools_describe()));
    else if (text_equal(method, "tools/call"))
        call_tool(protocol, id, params);
    else
        refuse(protocol, id, RPC_METHOD_NOT_FOUND, unknown);
}

static void cancel(struct mcp_protocol *protocol, const json_t *params) {
    struct mcp_worker *worker =
        mcp_workers_find(&protocol->workers, json_object_get(params, "requestId"));
    if (!worker)
        return;
    worker->is_unwanted = true;
    worker->progress_at_ms = NEVER;
    mcp_worker_cancel(worker);
}

static void on_message(void *protocol, json_t *id, const char *method, json_t *params) {
    if (id)
        on_request(protocol, id, method, params);
    else if (text_equal(method, "notifications/cancelled"))
        cancel(protocol, params);
}

static void report_progress(struct mcp_protocol *protocol, struct mcp_worker *worker,
                            uint64_t now_ms) {
    worker->progress_at_ms = now_ms + PROGRESS_MS;
    json_int_t seconds = (json_int_t)((now_ms - worker->began_ms) / SECOND_MS);
    send_message(protocol,
                 json_pack("{ss ss s{sO sI}}", "jsonrpc", "2.0", "method", "notifications/progress",
                           "params", "progressToken", worker->progress_token, "progress", seconds));
}

uint64_t mcp_protocol_advance(struct mcp_protocol *protocol) {
    mcp_workers_collect(&protocol->workers, reply, protocol);
    uint64_t now_ms = clock_steady_ms(), due_ms = NEVER;
    /* Reports would only pile up behind output that the client has not read. */
    for (size_t i = 0; i < protocol->workers.count && protocol->output.size == 0; i++) {
        struct mcp_worker *worker = protocol->workers.all[i];
        if (worker->progress_at_ms <= now_ms)
            report_progress(protocol, worker, now_ms);
        due_ms = MIN(due_ms, worker->progress_at_ms);
    }
    return due_ms;
}

void mcp_protocol_init(struct mcp_protocol *protocol, struct mcp_session *session,
                       int finished_fd) {
    *protocol = (struct mcp_protocol){
        .reader = { .handle = on_message, .refuse = refuse, .data = protocol },
        .workers = { .session = session, .finished_fd = finished_fd },
    };
}

void mcp_protocol_done(struct mcp_protocol *protocol) {
    mcp_reader_done(&protocol->reader);
    buffer_done(&protocol->output);
}
