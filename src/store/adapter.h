/* adapter.h: runs a hiredis context on libuv.
 *
 * hiredis ships such an adapter, but that of 0.14 ignores poll errors, and so never notices a
 * connection that was refused or reset. */
#pragma once

#include <hiredis/async.h>
#include <uv.h>

/* `progress` runs when the server has sent bytes, or has taken some that had to wait.
 * `gone` runs once, when hiredis lets go of the context, for whatever reason. */
void adapter_attach(uv_loop_t *loop, redisAsyncContext *context, void (*progress)(void *data),
                    void (*gone)(void *data), void *data);
