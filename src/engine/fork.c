/* A fork is a create whose request and head come from another session's record. */
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/private.h"
#include "loop/json.h"
#include "store/record.h"

#define MAX_ENV_BYTES (512 * KIB)

struct fork {
    struct engine_op *op;
    struct engine_op save;
    struct session_record source;
};

static void fork_free(struct fork *fork) {
    session_record_done(&fork->source);
    free(fork);
}

static void fail(struct fork *fork, const struct wb_error *why) {
    op_fail(fork->op, why);
    fork_free(fork);
}

/* So that a chain of forks cannot grow it without end. */
static int add_env(struct strings *env, const struct strings *more, struct wb_error *err) {
    strings_extend(env, more->items);
    json_auto_t *merged = json_of_pairs(env);
    strings_done(env);
    *env = json_to_pairs(merged);
    size_t bytes = 0;
    for (size_t i = 0; i < env->count; i++)
        bytes += strlen(env->items[i]) + 1;
    if (bytes > MAX_ENV_BYTES)
        return wb_fail(err, WB_TOO_LARGE, "env: larger than 512KiB with that of the source");
    return 0;
}

static int inherit(struct session_record *record, struct session_record *source,
                   struct claim_request *request, struct wb_error *err) {
    *record = (struct session_record){
        .provider_pinned = source->provider_pinned,
        .labels = strings_take(request->has_labels ? &request->labels : &source->labels),
        .env = strings_take(&source->env),
        .requested = source->requested,
        .requested_policy = source->requested_policy,
    };
    source->requested_policy = (struct policy_request){ 0 };
    TEXT_COPY(record->forked_from, source->id);
    TEXT_COPY(record->tenant, source->tenant);
    TEXT_COPY(record->template, source->template);
    TEXT_COPY(record->provider, source->provider);
    return add_env(&record->env, &request->env, err);
}

static void on_listed(void *data, const struct store_result *result) {
    struct fork *fork = data;
    struct engine_op *op = fork->op;
    const char *wanted = op->request->checkpoint;
    const char *id = wanted ? wanted : fork->source.head.id;
    struct wb_error why = result->error;
    struct session_record record = { 0 };
    const json_t *entry = !why.code && *id ? checkpoint_find(result->checkpoints, id, &why) : NULL;
    if (why.code == WB_NOT_FOUND && !wanted)
        wb_fail(&why, WB_CHECKPOINT_LOST, "Redis no longer has the session's checkpoint");
    if (why.code || inherit(&record, &fork->source, op->request, &why) < 0) {
        session_record_done(&record);
        fail(fork, &why);
        return;
    }
    struct proposal first = {
        .head = head_decode(entry),
        .created_at = (uint64_t)json_integer_value(json_object_get(entry, "created_at")),
    };
    claim_create(op, &record, entry ? &first : NULL);
    fork_free(fork);
}

static void on_got(void *data, const struct store_result *result) {
    struct fork *fork = data;
    struct wb_error why = result->error;
    if (!why.code && result->count == 0)
        wb_fail(&why, WB_NOT_FOUND, "no such session");
    if (why.code || session_check_saved(result->records, clock_unix_ms(), &why) < 0) {
        fail(fork, &why);
        return;
    }
    fork->source = *result->records;
    *result->records = (struct session_record){ 0 };
    store_checkpoints(fork->op->engine->redis, fork->source.id, on_listed, fork);
}

static void read_source(struct fork *fork) {
    const struct engine_op *op = fork->op;
    store_get(op->engine->redis, op->request->source, true, on_got, fork);
}

/* If the sandbox has gone meanwhile, the head is all that there is. */
static void on_saved(struct engine_op *save, const struct session_record *record) {
    struct fork *fork = CONTAINER_OF(save, struct fork, save);
    if (record || save->error.code == WB_GONE || save->error.code == WB_ENDED)
        read_source(fork);
    else
        fail(fork, &save->error);
}

void fork_begin(struct engine_op *op) {
    struct fork *fork = NEW(struct fork);
    *fork = (struct fork){ .op = op, .save.done = on_saved };
    struct session *source = session_find(op->engine, op->request->source);
    if (source && !op->request->checkpoint && save_is_possible(source))
        save_ask(source, &fork->save);
    else
        read_source(fork);
}
