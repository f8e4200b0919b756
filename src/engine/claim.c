/* From a request to a running session: choose pools, wait for a member, make it the session's. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/private.h"
#include "loop/log.h"

#define ANSWER_MS (3 * SECOND_MS) /* an agent that takes longer is not handed out */
#define MAX_DEAD_MEMBERS 16

_Static_assert(CONFIG_MAX_TEMPLATE_PROVIDERS <= FLEET_MAX_CHOICES, "each provider is a choice");
_Static_assert(CONFIG_NAME_SIZE <= SESSION_NAME_SIZE, "a record holds any name");

static int unknown_template(const struct config *config, const char *name, struct wb_error *err) {
    AUTO_FREE const char **names = xcalloc(config->template_count + 1, sizeof *names);
    for (size_t i = 0; i < config->template_count; i++)
        names[i] = config->templates[i].name;
    const char *nearest = text_nearest(name, names);
    return wb_fail(err, WB_INVALID, "unknown template \"%.100s\"; the nearest is \"%s\"", name,
                   nearest ? nearest : "");
}

/* Makes the record say what a sandbox of this pool would give it. */
static int fit(struct session_record *record, const struct pool *pool, struct wb_error *err) {
    const struct wb_capabilities *can = &pool->site->provider->can;
    struct wb_limits limits;
    if (limits_narrow(&pool->spec.limits, &record->requested, can, &limits, err) < 0)
        return -1;
    record->limits = limits;
    /* A reload may have lowered the lifetime while the claim waited. */
    record->expires_at = MIN(record->expires_at, record->created_at + limits.of[WB_CAP_LIFETIME]);
    record->disk_in_memory = can->disk_in_memory;
    TEXT_COPY(record->provider, pool->site->name);
    TEXT_COPY(record->digest, pool->digest);
    strings_done(&record->template_env);
    strings_extend(&record->template_env, pool->env.items);
    return 0;
}

/* Its choices are the template's pools that can honour the request. */
static int choose_pools(const struct engine *engine, struct session_record *record,
                        struct fleet_claim *claim, struct wb_error *err) {
    const struct template_config *template = config_template(engine->config, record->template);
    if (!template)
        return unknown_template(engine->config, record->template, err);
    wb_fail(err, WB_INVALID, "provider: template %s has no provider \"%s\"", template->name,
            record->provider);
    claim->choice_count = 0;
    for (char **name = template->providers.items; *name; name++) {
        struct pool *pool = pool_find(engine, template->name, *name);
        struct wb_limits limits;
        if ((!record->provider_pinned || text_equal(*name, record->provider)) &&
            limits_narrow(&pool->spec.limits, &record->requested, &pool->site->provider->can,
                          &limits, err) == 0)
            claim->choices[claim->choice_count++] = &pool->stock;
    }
    return claim->choice_count > 0 ? fit(record, pool_of(claim->choices[0]), err) : -1;
}

/* A warm claim is written once, as running. Any other is recorded first as starting. */
static void enqueue(struct session *session) {
    struct engine *engine = session->engine;
    session_hold(session);
    fleet_claim(&engine->fleet, &session->claim);
    planner_run(engine);
    if (session->record.state == STATE_STARTING && !session->sandbox &&
        session->record.version == 0)
        persist(session, NULL, NULL);
    session_release(session);
}

static void await(struct session *session, struct engine_op *op) {
    op->awaited = session;
    DL_APPEND(session->creators, op);
}

/* Ids sort by time, so an index of ids is in order of creation. */
static void name_session(struct session_record *record) {
    static uint64_t last;
    uint64_t stamp = record->created_at << 8;
    last = stamp > last ? stamp : last + 1;
    char unique[15];
    text_random(unique, sizeof unique - 1);
    (void)snprintf(record->id, sizeof record->id, SESSION_ID_PREFIX "%014" PRIx64 "%s",
                   last & ~(UINT64_MAX << 56), unique);
}

static int draft(struct engine *engine, struct claim_request *request,
                 struct session_record *record, struct fleet_claim *claim, struct wb_error *err) {
    const char *template = request->template ? request->template : "default";
    *record = (struct session_record){ .epoch = FIRST_EPOCH,
                                       .tenant = DEFAULT_TENANT,
                                       .provider_pinned = request->provider != NULL,
                                       .labels = strings_take(&request->labels),
                                       .env = strings_take(&request->env),
                                       .requested = request->limits,
                                       .created_at = clock_unix_ms() };
    if (engine->stopping)
        return engine_check_ready(engine, err);
    if (!config_template(engine->config, template))
        return unknown_template(engine->config, template, err);
    name_session(record);
    TEXT_COPY(record->node, engine->options.node);
    TEXT_COPY(record->template, template);
    TEXT_COPY(record->provider, request->provider ? request->provider : "");
    uint64_t wait_ms = request->wait_ms == NEVER ? engine->config->queue_wait_ms : request->wait_ms;
    *claim = (struct fleet_claim){ .give_up_at = clock_steady_ms() + wait_ms };
    if (choose_pools(engine, record, claim, err) < 0 ||
        session_deadline(record, request->expires_in_ms, record->created_at, &record->expires_at,
                         err) < 0)
        return -1;
    return engine_check_ready(engine, err);
}

static void create(struct engine_op *op) {
    struct session_record record;
    struct fleet_claim claim;
    if (draft(op->engine, op->request, &record, &claim, &op->error) < 0) {
        session_record_done(&record);
        op_finish(op, NULL);
        return;
    }
    op->error = (struct wb_error){ 0 };
    struct session *session = session_new(op->engine, &record);
    session->claim = claim;
    session->claimed_at_us = clock_steady_us();
    session->key = op->request->key;
    await(session, op);
    (void)session_arm(session);
    enqueue(session);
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

void engine_abandon_create(struct engine_op *op) {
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

static void count_claim(const struct session *session, const char *result) {
    const struct session_record *record = &session->record;
    wb_metrics_add(session->engine->metrics, WB_METRIC_CLAIMS,
                   WB_LABELS(record->template, record->provider, result), 1);
}

void claim_answer(struct session *session) {
    const struct session_record *record = &session->record;
    if (!session->creators)
        return;
    if (session->served) {
        count_claim(session, record->warm ? "warm" : "cold");
        wb_metrics_observe(session->engine->metrics, WB_METRIC_CLAIM_SECONDS,
                           WB_LABELS(record->template, record->provider),
                           (double)(clock_steady_us() - session->claimed_at_us) / 1e6);
    } else {
        count_claim(session, "failed");
        if (!session->failure.code)
            session_explain_end(record, &session->failure);
    }
    for (struct engine_op *op; (op = next_creator(session));) {
        op->error = session->failure;
        op_finish(op, record);
    }
}

void claim_fail(struct session *session, const struct wb_error *why) {
    if (session->record.state == STATE_ENDED)
        return;
    session->failure = *why;
    session_apply(session, EVENT_START_FAILED, why->message, NULL);
}

static void resubmit(struct session *session) {
    struct wb_error why;
    fleet_withdraw(&session->engine->fleet, &session->claim);
    if (choose_pools(session->engine, &session->record, &session->claim, &why) < 0)
        claim_fail(session, &why);
    else
        fleet_claim(&session->engine->fleet, &session->claim);
    planner_wake(session->engine);
}

void claims_reconsider(struct engine *engine) {
    struct session *session, *next;
    HASH_ITER(hh, engine->sessions, session, next)
        if (session->record.state == STATE_STARTING && !session->sandbox)
            resubmit(session);
}

void claim_lost_sandbox(struct session *session, const struct wb_error *why) {
    log_warn("a member failed at its claim", "sandbox", session->sandbox->ref.id, "error",
             why->message);
    if (why->code != WB_GONE || ++session->dead_members > MAX_DEAD_MEMBERS) {
        struct wb_error failure = *why;
        failure.code = why->code == WB_INVALID ? WB_INVALID : WB_START_FAILED;
        claim_fail(session, &failure);
        return;
    }
    sandbox_stop(session->sandbox, why);
    if (session->record.version == 0)
        persist(session, NULL, NULL);
    resubmit(session);
}

static void take_over(struct sandbox *sandbox) {
    struct session *session = sandbox->session;
    sandbox_after(sandbox, NEVER, NULL);
    session->record.sandbox = sandbox->ref;
    session->record.warm = !session->claim.waited;
    session_apply(session, EVENT_SANDBOX_READY, NULL, NULL);
}

static void give_up_on_agent(struct sandbox *sandbox) {
    struct wb_error why;
    wb_fail(&why, WB_GONE, "the sandbox's agent does not answer");
    sandbox_fail(sandbox, &why);
}

/* The answer to the lease is also the proof that the member lives. */
static void hand_over_deadline(struct sandbox *sandbox) {
    struct lease lease = session_arm(sandbox->session);
    sandbox_after(sandbox, ANSWER_MS, give_up_on_agent);
    sandbox_lease(sandbox, &lease, take_over);
}

static bool needs_narrowing(const struct wb_limits *limits, const struct pool *pool) {
    for (int cap = 0; cap < WB_PROVIDER_CAPS; cap++)
        if (limits->of[cap] && limits->of[cap] < pool->spec.limits.of[cap])
            return true;
    return false;
}

void claim_granted(struct session *session, struct sandbox *sandbox, const struct pool *pool) {
    struct wb_provider *provider = sandbox->site->provider;
    struct wb_error why;
    warmup_end(sandbox);
    sandbox_after(sandbox, NEVER, NULL);
    sandbox->session = session;
    session->sandbox = sandbox;
    if (fit(&session->record, pool, &why) < 0) {
        claim_fail(session, &why);
    } else if (needs_narrowing(&session->record.limits, pool)) {
        sandbox->narrowed = session->record.limits;
        provider->vtable->narrow(provider, sandbox_op(sandbox, hand_over_deadline), &sandbox->ref,
                                 &sandbox->narrowed);
    } else {
        hand_over_deadline(sandbox);
    }
}
