/* rpc.h: the Connect protocol with JSON, as far as E2B's SDKs speak it. */
#pragma once

#include "api/call.h"
#include "loop/timer.h"

#define RPC_STREAM_TYPE "application/connect+json"
#define RPC_MAX_MESSAGE (48 * MIB) /* holds 32 MiB of input as base64 */

/* For `tell_failure`: of a plain request, a unary call and a streaming one. */
void rpc_tell_plain_failure(struct call *call, const struct wb_error *error);
void rpc_tell_unary_failure(struct call *call, const struct wb_error *error);
void rpc_tell_stream_failure(struct call *call, const struct wb_error *error);

/* Whether a whole envelope is at the front: 1, 0 or -1. If so it drops its head, and gives the size
 * of the message. */
int rpc_open_envelope(struct buffer *in, size_t *size, struct wb_error *err);
/* For `unwrap`. */
int rpc_unwrap(struct buffer *body, struct wb_error *err);

/* Takes the message, and begins the reply if need be. False asks the caller to wait for room. */
bool rpc_send(struct call *call, json_t *message);
/* These end the call: well, or with one of the protocol's codes. */
call_step rpc_end;
void rpc_end_with(struct call *call, const char *code, const char *message);

/* A zeroed one is at rest. */
struct keepalive {
    struct call *call;
    const char *message;
    uint64_t interval_ms;
    struct timer *timer;
};

/* Sends the message, which is JSON, as often as the request asks. */
void rpc_keepalive_begin(struct keepalive *keepalive, struct call *call, const char *message);
void rpc_keepalive_done(struct keepalive *keepalive);
/* A header that holds a number; 0 if it is absent or holds none. */
uint64_t rpc_number(const struct call *call, const char *header);
