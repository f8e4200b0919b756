/* From a request to a new session, and its answer. */
#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/private.h"

_Static_assert(CONFIG_NAME_SIZE <= SESSION_NAME_SIZE, "a record holds any name");

void claim_request_done(struct claim_request *request) {
    strings_done(&request->labels);
    strings_done(&request->env);
    strings_done(&request->policy.values.exclude);
    gate_request_done(&request->gates);
    secrets_forget(&request->secrets);
    strings_done(&request->notes);
}

static void await(struct session *session, struct engine_op *op) {
    op->awaited = session;
    DL_APPEND(session->creators, op);
}

/* Ids sort by time, so an index of ids is in order of creation. */
void claim_name(const struct engine *engine, struct session_record *record) {
    static uint64_t last;
    TEXT_COPY(record->node, engine->options.node);
    record->epoch = FIRST_EPOCH;
    record->created_at = clock_unix_ms();
    uint64_t stamp = record->created_at << 8;
    last = stamp > last ? stamp : last + 1;
    char unique[15];
    text_random(unique, sizeof unique - 1);
    (void)snprintf(record->id, sizeof record->id, SESSION_ID_PREFIX "%014" PRIx64 "%s",
                   last & ~(UINT64_MAX << 56), unique);
}

static int admit_secrets(const struct engine_op *op, struct session_record *record,
                         struct wb_error *err) {
    const struct claim_request *request = op->request;
    if (secrets_check(op->engine, record, &request->secrets, err) < 0)
        return -1;
    if (request->has_secrets)
        secrets_replace(op->engine, record, &request->secrets);
    return secrets_check_env(op->engine, record, (const char *const *)record->env.items, err);
}

static int draft(const struct engine_op *op, struct session_record *record,
                 struct fleet_claim *claim, struct wb_error *err) {
    const struct engine *engine = op->engine;
    const struct claim_request *request = op->request;
    if (engine->leaving)
        return engine_check_ready(engine, err);
    if (op->abandoned && !*request->key.hash)
        return wb_fail(err, WB_CONFLICT, "its client has left");
    claim_name(engine, record);
    record->pausing = request->pausing;
    strings_extend(&record->notes, request->notes.items);
    uint64_t wait_ms = request->wait_ms == NEVER ? engine->config->queue_wait_ms : request->wait_ms;
    *claim = (struct fleet_claim){ .give_up_at = clock_steady_ms() + wait_ms };
    if (seat_check(engine, record, false, err) < 0 ||
        claim_choose(engine, record, claim, err) < 0 || admit_secrets(op, record, err) < 0 ||
        session_deadline(record, request->expires_in_ms, record->created_at, &record->expires_at,
                         err) < 0)
        return -1;
    return engine_check_ready(engine, err);
}

/* A fork is written at once, so that it holds its head before it is laid. */
void claim_create(struct engine_op *op, struct session_record *record,
                  const struct proposal *first) {
    struct fleet_claim claim;
    if (draft(op, record, &claim, &op->error) < 0) {
        session_record_done(record);
        op_finish(op, NULL);
        return;
    }
    op->error = (struct wb_error){ 0 };
    struct session *session = session_new(op->engine, record);
    seat_take(session);
    session->claim = claim;
    session->claimed_at_us = clock_steady_us();
    session->key = op->request->key;
    await(session, op);
    if (first)
        persist(session, &(struct rider){ .proposal = first }, NULL);
    session_advance(session);
}

static void create(struct engine_op *op) {
    struct claim_request *request = op->request;
    if (request->source) {
        fork_begin(op);
        return;
    }
    struct session_record record = { .provider_pinned = request->provider != NULL,
                                     .labels = strings_take(&request->labels),
                                     .env = strings_take(&request->env),
                                     .requested = request->limits,
                                     .requested_policy = request->policy,
                                     .requested_gates = gate_request_copy(&request->gates) };
    TEXT_COPY(record.tenant, request->tenant);
    request->policy = (struct policy_request){ 0 };
    const char *template = request->template ? request->template : "default";
    /* One that is too long to be a name must not be cut down to one. */
    TEXT_COPY(record.template, strlen(template) < sizeof record.template ? template : "(too long)");
    TEXT_COPY(record.provider, request->provider ? request->provider : "");
    claim_create(op, &record, NULL);
}

static void repeat(struct engine_op *op, const char *first_id) {
    struct session *first = session_find(op->engine, first_id);
    op->repeated = true;
    if (first && !first->served && first->record.state != STATE_ENDED)
        await(first, op);
    else
        engine_get(op->engine, first_id, op);
}

static void on_recalled(void *data, const struct store_result *result) {
    struct engine_op *op = data;
    op->error = result->error;
    if (result->error.code)
        op_finish(op, NULL);
    else if (result->repeat_of)
        repeat(op, result->repeat_of);
    else
        create(op);
}

/* The write takes the key atomically. Reading it first only spares a repeat the cost of a member.
 */
void engine_create(struct engine *engine, struct claim_request *request, struct engine_op *op) {
    op->engine = engine;
    op->request = request;
    if (*request->key.hash)
        store_key(engine->redis, KEY_RECALL, &request->key, "", on_recalled, op);
    else
        create(op);
}

void engine_abandon(struct engine_op *op) {
    op->abandoned = true;
    if (op->awaited && !*op->request->key.hash)
        session_apply(op->awaited, EVENT_DELETE, "its client left before it ran", NULL);
}

static struct engine_op *next_creator(struct session *session) {
    struct engine_op *op = session->creators;
    if (op) {
        DL_DELETE(session->creators, op);
        op->awaited = NULL;
    }
    return op;
}

void claim_redirect(struct session *session, const char *first_id) {
    for (struct engine_op *op; (op = next_creator(session));)
        repeat(op, first_id);
}

static void count_claim(const struct session *session) {
    const struct session_record *record = &session->record;
    enum claim_result result = !session->served ? CLAIM_FAILED
                               : record->warm   ? CLAIM_WARM
                                                : CLAIM_COLD;
    wb_metrics_add(session->engine->metrics, WB_METRIC_CLAIMS,
                   WB_LABELS(record->template, record->provider, claim_result_names[result]), 1);
    pulse_claim(session->engine, result, clock_steady_us() - session->claimed_at_us);
}

void claim_answer(struct session *session) {
    const struct session_record *record = &session->record;
    struct wb_error outcome = { 0 };
    if (!session->creators)
        return;
    if (session->served)
        session_observe(session, WB_METRIC_CLAIM_SECONDS, session->claimed_at_us);
    else if (session->failure)
        outcome = *session->failure;
    else
        session_explain_end(record, &outcome);
    count_claim(session);
    for (struct engine_op *op; (op = next_creator(session));) {
        op->error = outcome;
        op_finish(op, record);
    }
}
