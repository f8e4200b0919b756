/* chore.h: a provider's operation as blocking code, on a thread of its own.
 *
 * It may take minutes, so it must not have one of libuv's few threads. */
#pragma once

#include <uv.h>

#include <warmbox/provider.h>

/* Lets a few chores run at once, and the others wait their turn. Set the first two fields. */
struct chores {
    uv_loop_t *loop;
    unsigned room;
    struct chore *waiting;
};

typedef int chore_work(void *arguments, struct wb_error *err);

/* Runs `work` on a copy of the `size` bytes at `arguments`, and completes `op` with its outcome. */
void chore_start(struct chores *chores, struct wb_provider_op *op, chore_work *work,
                 const void *arguments, size_t size);
