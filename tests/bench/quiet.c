#include "quiet.h"

#include "base/text.h"
#include "bench.h"
#include "calls.h"
#include "support/wait.h"
#include "usage.h"

enum { QUIET_WINDOW_MS = 10, QUIET_CPU_NS = 200000, QUIET_MAX_WINDOWS = 50 };

struct census {
    size_t ready;
    bool full;   /* every pool */
    bool usable; /* the slow pool has a member, and the others are full */
};

static struct census count_pools(const struct daemon *daemon) {
    json_auto_t *reply = ask(daemon, "GET", "/v1/pools", NULL);
    struct census census = { .full = true, .usable = true };
    size_t index;
    json_t *pool;
    json_array_foreach(json_object_get(reply, "pools"), index, pool) {
        if (text_equal(text_at(pool, "state"), "degraded"))
            support_fail("a pool is degraded: %s", text_at(pool, "last_error"));
        json_int_t ready = number_at(pool, "ready");
        bool full = ready == number_at(pool, "target") && number_at(pool, "terminating") == 0;
        census.ready += (size_t)ready;
        census.full &= full;
        census.usable &= text_equal(text_at(pool, "template"), TEMPLATE_SLOW) ? ready > 0 : full;
    }
    return census;
}

/* The API does not show the last steps of a destroy, nor the first of a slow refill; CPU use does.
 * The window is also the pause that every contender gets before its sample. */
void await_idle_processes(pid_t root) {
    struct usage before = usage_read(root);
    for (int window = 0; window < QUIET_MAX_WINDOWS; window++) {
        client_run(QUIET_WINDOW_MS);
        struct usage after = usage_read(root);
        if (after.processes == before.processes && after.all_ns - before.all_ns < QUIET_CPU_NS)
            return;
        before = after;
    }
}

void await_pools(const struct daemon *daemon) {
    WAIT_UNTIL(count_pools(daemon).usable);
}

void await_quiet(const struct daemon *daemon) {
    await_pools(daemon);
    await_idle_processes(daemon->pid);
}

size_t await_full(const struct daemon *daemon) {
    WAIT_UNTIL(count_pools(daemon).full);
    await_idle_processes(daemon->pid);
    return count_pools(daemon).ready;
}
