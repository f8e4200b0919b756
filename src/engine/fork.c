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

static int inherit(struct session_record *record, const struct session_record *source,
                   const struct claim_request *request, struct wb_error *err) {
    *record =
        (struct session_record){ .provider_pinned = source->provider_pinned,
                                 .requested = source->requested,
                                 .requested_policy = source->requested_policy,
                                 .requested_gates = gate_request_copy(&source->requested_gates) };
    if (request->gates.has_egress) {
        allowlist_done(&record->requested_gates.egress);
        record->requested_gates.egress = allowlist_copy(&request->gates.egress);
        record->requested_gates.has_egress = true;
    }
    struct strings *exclude = &record->requested_policy.values.exclude;
    *exclude = (struct strings){ 0 };
    strings_extend(exclude, source->requested_policy.values.exclude.items);
    strings_extend(&record->labels, (request->has_labels ? request->labels : source->labels).items);
    strings_extend(&record->env, source->env.items);
    strings_extend(&record->secrets, source->secrets.items);
    strings_extend(&record->secret_names, source->secret_names.items);
    TEXT_COPY(record->forked_from, source->id);
    TEXT_COPY(record->tenant, source->tenant);
    TEXT_COPY(record->template, source->template);
    TEXT_COPY(record->provider, source->provider);
    return add_env(&record->env, &request->env, err);
}

static void create_from(struct fork *fork, const struct session_record *source, struct head head) {
    struct session_record record;
    struct wb_error why;
    if (inherit(&record, source, fork->op->request, &why) < 0) {
        session_record_done(&record);
        fail(fork, &why);
        return;
    }
    struct proposal first = { .head = head, .created_at = clock_unix_ms() };
    first.head.is_rollback = false;
    (fork->op->snapshots ? snapshot_create : claim_create)(fork->op, &record,
                                                           *head.id ? &first : NULL);
    fork_free(fork);
}

static void on_listed(void *data, const struct store_result *result) {
    struct fork *fork = data;
    struct wb_error why = result->error;
    const json_t *entry =
        why.code ? NULL : checkpoint_find(result->checkpoints, fork->op->request->checkpoint, &why);
    if (entry)
        create_from(fork, &fork->source, head_decode(entry));
    else
        fail(fork, &why);
}

static void on_got(void *data, const struct store_result *result) {
    struct fork *fork = data;
    struct wb_error why = result->error;
    if (!why.code && result->count == 0)
        wb_fail(&why, WB_NOT_FOUND, NO_SUCH_SESSION);
    if (why.code || session_check_saved(result->records, clock_unix_ms(), &why) < 0) {
        fail(fork, &why);
        return;
    }
    if (!fork->op->request->checkpoint) {
        create_from(fork, result->records, result->records->head);
        return;
    }
    fork->source = *result->records;
    *result->records = (struct session_record){ 0 };
    store_checkpoints(fork->op->engine->redis, fork->source.id, on_listed, fork);
}

/* The fork's first write goes out before any later save can drop this head. */
static void on_saved(struct engine_op *save, const struct session_record *record) {
    struct fork *fork = CONTAINER_OF(save, struct fork, save);
    if (record)
        create_from(fork, record, record->head);
    else
        fail(fork, &save->error);
}

void fork_begin(struct engine_op *op) {
    struct fork *fork = NEW(struct fork);
    *fork = (struct fork){ .op = op, .save.done = on_saved };
    struct session *source = session_find(op->engine, op->request->source);
    bool has_newer_files = source && !op->request->checkpoint && source->served &&
                           session_has_sandbox(&source->record) &&
                           source->record.policy.when != WB_SAVE_NEVER;
    struct wb_error why;
    if (!has_newer_files) {
        store_get(op->engine->redis, op->request->source, true, on_got, fork);
    } else if (save_is_possible(source)) {
        save_ask(source, &fork->save);
    } else {
        wb_fail(&why, WB_UNAVAILABLE, "the session's sandbox is out of reach just now");
        fail(fork, &why);
    }
}
