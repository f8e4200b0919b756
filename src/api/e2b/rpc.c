#include "api/e2b/rpc.h"

#include <endian.h>
#include <string.h>

#include "api/e2b/control.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/json.h"

#define HEAD_SIZE 5 /* flags, and the message's size */
#define FLAG_LAST 2
#define USUAL_KEEPALIVE_SECONDS 50
/* The SDKs look for its last two words. */
#define NO_SANDBOX "The sandbox was not found"

static const struct rpc_code {
    const char *name;
    int status;
} codes[WB_CODE_COUNT] = {
    [WB_INVALID] = { "invalid_argument", 400 },
    [WB_UNAUTHORIZED] = { "unauthenticated", 401 },
    [WB_FORBIDDEN] = { "permission_denied", 403 },
    [WB_NOT_FOUND] = { "not_found", 404 },
    [WB_CONFLICT] = { "failed_precondition", 400 },
    [WB_TOO_LARGE] = { "invalid_argument", 400 },
    [WB_THROTTLED] = { "resource_exhausted", 429 },
    [WB_QUOTA] = { "resource_exhausted", 429 },
    [WB_CAPACITY] = { "resource_exhausted", 429 },
    [WB_BUDGET] = { "failed_precondition", 400 },
    [WB_DISK_FULL] = { "failed_precondition", 400 },
    [WB_UNSUPPORTED] = { "unimplemented", 501 },
    [WB_ENDED] = { "unavailable", 503 },
    [WB_UNAVAILABLE] = { "unavailable", 503 },
    [WB_GONE] = { "unavailable", 503 },
};

static struct rpc_code code_of(const struct wb_error *error) {
    return codes[error->code].name ? codes[error->code] : (struct rpc_code){ "internal", 500 };
}

static char *message_of(const struct wb_error *error) {
    return xasprintf("%s%s", error->code == WB_ENDED ? NO_SANDBOX ": " : "", error->message);
}

void rpc_tell_plain_failure(struct call *call, const struct wb_error *error) {
    int status =
        error->code == WB_ENDED || error->code == WB_GONE ? 502 : call_status_of(error->code);
    AUTO_FREE char *message = message_of(error);
    if (call->replying)
        call_finish_stream(call, false);
    else
        call_reply(call, status, e2b_error_json(status, message));
}

void rpc_tell_unary_failure(struct call *call, const struct wb_error *error) {
    struct rpc_code code = code_of(error);
    if (error->code == WB_ENDED)
        rpc_tell_plain_failure(call, error);
    else
        call_reply(call, code.status,
                   json_pack("{ss so}", "code", code.name, "message", json_text(error->message)));
}

void rpc_tell_stream_failure(struct call *call, const struct wb_error *error) {
    AUTO_FREE char *message = message_of(error);
    if (error->code == WB_ENDED && !call->replying)
        rpc_tell_plain_failure(call, error);
    else
        rpc_end_with(call, code_of(error).name, message);
}

int rpc_open_envelope(struct buffer *in, size_t *size, struct wb_error *err) {
    uint32_t length;
    if (in->size < HEAD_SIZE)
        return 0;
    memcpy(&length, in->data + 1, sizeof length);
    *size = be32toh(length);
    if (*in->data != 0)
        return wb_fail(err, WB_UNSUPPORTED, "a message must be in an envelope, and not compressed");
    if (*size > RPC_MAX_MESSAGE)
        return wb_fail(err, WB_TOO_LARGE, "a message is larger than 48MiB");
    if (in->size - HEAD_SIZE < *size)
        return 0;
    buffer_consume(in, HEAD_SIZE);
    return 1;
}

int rpc_unwrap(struct buffer *body, struct wb_error *err) {
    size_t size = 0;
    int whole = rpc_open_envelope(body, &size, err);
    if (whole == 0 || (whole > 0 && size != body->size))
        return wb_fail(err, WB_INVALID, "the body must be one envelope");
    return whole;
}

static bool send_envelope(struct call *call, char flags, json_t *message) {
    AUTO_BUFFER struct buffer envelope = { 0 };
    buffer_append(&envelope, (char[HEAD_SIZE]){ flags }, HEAD_SIZE);
    json_append(&envelope, message);
    json_decref(message);
    uint32_t length = htobe32((uint32_t)(envelope.size - HEAD_SIZE));
    memcpy(envelope.data + 1, &length, sizeof length);
    call_begin_stream(call, RPC_STREAM_TYPE);
    return !call->request || http_write(call->request, envelope.data, envelope.size);
}

bool rpc_send(struct call *call, json_t *message) {
    return send_envelope(call, 0, message);
}

void rpc_end(struct call *call) {
    (void)send_envelope(call, FLAG_LAST, json_object());
    call_finish_stream(call, true);
}

void rpc_end_with(struct call *call, const char *code, const char *message) {
    (void)send_envelope(
        call, FLAG_LAST,
        json_pack("{s{ss so}}", "error", "code", code, "message", json_text(message)));
    call_finish_stream(call, true);
}

uint64_t rpc_number(const struct call *call, const char *header) {
    const char *text = call->request ? http_header(call->request, header) : NULL;
    uint64_t number = 0;
    if (text)
        (void)unit_parse(WB_UNIT_COUNT, text, 0, UINT64_C(1) << 40, &number,
                         &(struct wb_error){ 0 });
    return number;
}

static void beat(void *data) {
    struct keepalive *keepalive = data;
    (void)rpc_send(keepalive->call, json_loads(keepalive->message, 0, NULL));
    timer_set(keepalive->timer, keepalive->interval_ms);
}

void rpc_keepalive_begin(struct keepalive *keepalive, struct call *call, const char *message) {
    uint64_t seconds = rpc_number(call, "Keepalive-Ping-Interval") ?: USUAL_KEEPALIVE_SECONDS;
    *keepalive = (struct keepalive){ call, message, seconds * SECOND_MS,
                                     timer_new(call->api->loop, beat, keepalive) };
    timer_set(keepalive->timer, keepalive->interval_ms);
}

void rpc_keepalive_done(struct keepalive *keepalive) {
    timer_free(keepalive->timer);
}
