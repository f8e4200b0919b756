#include "unit/tenants/rig.h"

#include <signal.h>

#include "tenants/private.h"
#include "unit/scratch.h"

struct redis *redis;
struct tenants *here, *there;

static uv_loop_t loop;
static FILE *scratch;
static struct config config;
static struct buffer answer;
static struct issued latest;
static size_t answers;

void rig_begin(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    scratch = scratch_enter();
    config = (struct config){ .state_dir = getcwd(NULL, 0), .redis.timeout_ms = 60000 };
    struct wb_error err = { 0 };
    cr_assert_eq(uv_loop_init(&loop), 0);
    cr_assert((redis = redis_open(&loop, &config, NULL, NULL, &err)) &&
                  (here = tenants_open(&loop, redis, &config, &err)) &&
                  (there = tenants_open(&loop, redis, &config, &err)),
              "%s", err.message);
}

void rig_end(void) {
    redis_close(redis);
    tenants_free(here);
    tenants_free(there);
    uv_run(&loop, UV_RUN_DEFAULT);
    cr_expect_eq(uv_loop_close(&loop), 0);
    buffer_done(&answer);
    free(config.state_dir);
    pclose(scratch);
}

const char *ask(const char *arguments) {
    AUTO_FREE char *command = xasprintf("redis-cli -s redis/redis.sock %s", arguments);
    return sh(command);
}

void turn(void) {
    uv_run(&loop, UV_RUN_ONCE);
}

void refresh(struct tenants *tenants) {
    tenants_refresh(tenants);
    while (tenants->progress.reading)
        turn();
    cr_assert_str_empty(tenants->progress.trouble.message);
}

void reconnect(void) {
    uint64_t before = redis_connections(redis);
    ask("client kill type normal");
    while (redis_connections(redis) == before)
        turn();
}

void configure(const char *id, const char *token) {
    static struct tenant_config tenant;
    tenant = unlimited(id);
    tenant.max_sessions = 7;
    if (token)
        token_hash(tenant.token_hash, token);
    config.tenants = &tenant;
    config.tenant_count = id != NULL;
    tenants_configure(here, &config);
}

void note(void *data, const struct tenants_result *result) {
    (void)data;
    buffer_done(&answer);
    buffer_puts(&answer, result->error.message);
    for (size_t i = 0; i < result->count; i++)
        buffer_printf(&answer, "%s ", result->page[i].tenant->name);
    if (result->cursor && *result->cursor)
        buffer_printf(&answer, "more after %s", result->cursor);
    const char *id, *secret;
    if (json_unpack(result->tokens, "[{ss ss}]", "id", &id, "token", &secret) == 0) {
        TEXT_COPY(latest.id, id);
        TEXT_COPY(latest.secret, secret);
    }
    answers++;
}

const char *await(void) {
    while (answers == 0)
        turn();
    answers--;
    return buffer_text(&answer);
}

struct tenant_config unlimited(const char *id) {
    return (struct tenant_config){
        .name = (char *)id, .max_sessions = NEVER, .max_storage_bytes = NEVER, .max_rate = NEVER
    };
}

const char *put(struct tenant_config tenant) {
    tenants_put(here, &tenant, note, NULL);
    return await();
}

void put_many(size_t count) {
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *id = xasprintf("many-%zu", i);
        struct tenant_config tenant = unlimited(id);
        tenants_put(here, &tenant, note, NULL);
    }
    for (size_t i = 0; i < count; i++)
        await();
}

void erase(const char *id) {
    tenants_condemn(here, id, note, NULL);
    cr_assert_str_empty(await());
    tenants_remove(here, id, note, NULL);
    cr_assert_str_empty(await());
}

const char *try_issue(const char *tenant) {
    tenants_issue(here, &(struct token_request){ .tenant = tenant }, note, NULL);
    return await();
}

struct issued issue(const char *tenant, enum role role) {
    tenants_issue(here, &(struct token_request){ .tenant = tenant, .role = role }, note, NULL);
    cr_assert_str_empty(await());
    return latest;
}

const char *revoke_token(const char *tenant, const char *token_id) {
    tenants_revoke(here, tenant, token_id, note, NULL);
    return await();
}

const char *who(const struct tenants *tenants, const char *secret) {
    static char text[128];
    struct caller caller;
    struct wb_error err;
    if (tenants_authenticate(tenants, secret, &caller, &err) < 0)
        return "nobody";
    cr_assert(tenants_still_trust(tenants, &caller));
    (void)snprintf(text, sizeof text, "%s of %s", token_role_names[caller.role],
                   *caller.tenant ? caller.tenant : "everything");
    return text;
}
