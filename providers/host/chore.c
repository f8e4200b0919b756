#include "providers/host/chore.h"

#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "loop/worker.h"

struct chore {
    struct chores *chores;
    struct wb_provider_op *op;
    chore_work *work;
    struct worker *worker;
    struct chore *prev, *next;
    max_align_t arguments[];
};

static int run(struct worker *worker, void *data, struct wb_error *err) {
    (void)worker;
    struct chore *chore = data;
    struct wb_error failure = { 0 };
    if (chore->work(chore->arguments, &failure) >= 0)
        return 0;
    *err = failure;
    return -1;
}

static void on_done(void *data, const struct wb_error *outcome) {
    const struct chore *chore = data;
    chore->op->error = *outcome;
    worker_free(chore->worker);
}

static void advance(struct chores *chores);

static void on_gone(void *data) {
    struct chore *chore = data;
    struct wb_provider_op *op = chore->op;
    chore->chores->room++;
    advance(chore->chores); /* first, since `done` may close the provider */
    free(chore);
    op->done(op);
}

static void advance(struct chores *chores) {
    static const struct worker_job job = { .run = run, .done = on_done, .gone = on_gone };
    struct chore *chore = chores->waiting;
    if (!chore || !chores->room)
        return;
    DL_DELETE(chores->waiting, chore);
    chores->room--;
    chore->worker = worker_new(chores->loop, &job, chore);
    worker_start(chore->worker);
}

void chore_start(struct chores *chores, struct wb_provider_op *op, chore_work *work,
                 const void *arguments, size_t size) {
    struct chore *chore = xcalloc(1, sizeof *chore + size);
    *chore = (struct chore){ .chores = chores, .op = op, .work = work };
    memcpy(chore->arguments, arguments, size);
    DL_APPEND(chores->waiting, chore);
    advance(chores);
}
