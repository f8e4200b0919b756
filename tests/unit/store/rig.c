#include "unit/store/rig.h"

#include "unit/scratch.h"

uv_loop_t loop;
struct redis *redis;
bool answered;

static FILE *scratch;

static void ignore(void *data) {
    (void)data;
}

void rig_begin(void) {
    scratch = scratch_enter();
    AUTO_FREE char *here = getcwd(NULL, 0);
    struct config config = { .state_dir = here,
                             .redis.timeout_ms = 60000,
                             .audit_max_events = 100 };
    struct wb_error err = { 0 };
    cr_assert_eq(uv_loop_init(&loop), 0);
    redis = redis_open(&loop, &config, ignore, NULL, &err);
    cr_assert(redis, "%s", err.message);
}

void rig_end(void) {
    redis_close(redis);
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_expect_eq(uv_loop_close(&loop), 0);
    pclose(scratch);
}

void rig_await(void) {
    for (answered = false; !answered;)
        uv_run(&loop, UV_RUN_ONCE);
}
