/* One save at a time for each session: read the changes, store the tree, move the head.
 *
 * Nothing else moves a head, and a save serves those who asked before it began. */
#include <stdio.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

#define MAX_PUT_OFF 30 /* in a row: about a minute */

struct save {
    struct session *session;
    enum save_kind kind;
    struct engine_op *askers;
    uint64_t generation, began_us;
    bool holds;       /* the workload, since reading without that has failed */
    bool anew;        /* from nothing, since the head is of no use */
    struct head base; /* what the changes are asked since */
    struct proposal next;

    struct channel *changes;
    struct checkpoint_save *objects; /* it holds the tree until the head does */
    struct proof *proof;
    struct engine_op write;
    bool writing, proposed, put_off;
};

/* Never one of the two that have a meaning. */
static uint64_t mark_new(void) {
    char digits[15];
    text_random(digits, sizeof digits - 1);
    return strtoull(digits, NULL, 16) + 1;
}

uint64_t scope_of(const struct wb_policy *policy) {
    uint64_t scope = 0;
    for (size_t i = 0; i < policy->exclude.count; i++) {
        unsigned hash;
        HASH_VALUE(policy->exclude.items[i], strlen(policy->exclude.items[i]), hash);
        scope += hash;
    }
    return scope;
}

static bool still_has_sandbox(const struct save *save) {
    const struct session *session = save->session;
    return session_has_sandbox(&session->record) && session->sandbox &&
           session->record.generation == save->generation;
}

static void drop_stream(struct save *save) {
    if (save->changes)
        channel_cancel(save->changes);
    if (save->objects || save->proposed)
        engine_collect(save->session->engine);
    checkpoint_save_free(save->objects);
    proof_cancel(save->proof);
    save->proof = NULL;
    save->changes = NULL;
    save->objects = NULL;
}

static void note_outcome(struct session *session, const struct wb_error *outcome) {
    struct session_record *record = &session->record;
    struct engine *engine = session->engine;
    bool was_failing = record->save_error != NULL;
    free(record->save_error);
    record->save_error = outcome->code ? xstrdup(outcome->message) : NULL;
    session->save_code = outcome->code;
    if (outcome->code)
        wb_metrics_add(engine->metrics, WB_METRIC_SAVE_FAILURES,
                       WB_LABELS(record->template, record->provider), 1);
    if (outcome->code && !was_failing) {
        log_warn("cannot save a session", "session", record->id, "error", outcome->message);
        events_announce(engine, event_new("checkpoint.failed", record,
                                          json_pack("{so}", "error", json_text(outcome->message))));
    }
    if (was_failing != (outcome->code != WB_OK))
        persist(session, NULL, NULL);
}

static void answer(struct engine_op *askers, const struct session *session,
                   const struct wb_error *outcome) {
    struct engine_op *op, *next;
    DL_FOREACH_SAFE(askers, op, next) {
        op->error = *outcome;
        op_finish(op, &session->record);
    }
}

static void finish(struct save *save, struct wb_error outcome) {
    struct session *session = save->session;
    session->changing++;
    session->save = NULL;
    session->saves_put_off = save->put_off ? session->saves_put_off + 1 : 0;
    drop_stream(save);
    life_saved(&session->life, save->kind, !outcome.code, clock_steady_ms());
    if (save->kind != SAVE_ROLLBACK && !save->put_off && still_has_sandbox(save) &&
        !session->engine->stopping)
        note_outcome(session, &outcome);
    if (save->kind != SAVE_ROLLBACK && save->proposed && !outcome.code)
        session_observe(session, WB_METRIC_CHECKPOINT_SECONDS, save->began_us);
    answer(save->askers, session, &outcome);
    if (save->kind >= SAVE_CHECKPOINT)
        errand_saved(session, &outcome, &save->next);
    free(save);
    session->changing--;
    session_advance(session);
    session_release(session);
}

static void read_changes(struct save *save);

/* Whatever the store has lost, a sandbox can supply again. */
static void fail_or_start_anew(struct save *save, const struct wb_error *why) {
    if (why->code != WB_CHECKPOINT_LOST || save->anew || save->kind == SAVE_ROLLBACK ||
        !still_has_sandbox(save)) {
        finish(save, *why);
        return;
    }
    drop_stream(save);
    save->anew = true;
    read_changes(save);
}

static void commit(struct save *save, bool proposes);

static void on_proven(void *data, const struct wb_error *outcome) {
    struct save *save = data;
    save->proof = NULL;
    if (outcome->code)
        fail_or_start_anew(save, outcome);
    else if (save->kind == SAVE_ROLLBACK)
        commit(save, true);
    else
        finish(save, *outcome);
}

static void prove(struct save *save) {
    save->proof = proof_begin(save->session, &save->next.head.tree, on_proven, save);
}

static void on_written(struct engine_op *op, const struct session_record *record) {
    struct save *save = CONTAINER_OF(op, struct save, write);
    const struct head *wanted = &save->next.head;
    struct wb_error outcome = op->error;
    save->writing = false;
    if (record && (save->session->life.head_lost || save->session->unrecorded ||
                   !text_equal(record->head.id, wanted->id) ||
                   (save->proposed && record->head.mark != wanted->mark)))
        wb_fail(&outcome, WB_CHECKPOINT_LOST, "Redis no longer has the checkpoint");
    if (outcome.code)
        fail_or_start_anew(save, &outcome);
    else if (save->session->life.covering == SAVE_THOROUGH && still_has_sandbox(save))
        prove(save);
    else
        finish(save, outcome);
}

/* Without a proposal it only has the store confirm the head. */
static void commit(struct save *save, bool proposes) {
    struct rider rider = { .proposal = proposes ? &save->next : NULL };
    if (save->kind >= SAVE_CHECKPOINT)
        errand_equip(save->session, &save->next, &rider);
    save->write = (struct engine_op){ .done = on_written };
    save->writing = true;
    save->proposed = proposes;
    persist(save->session, &rider, &save->write);
    json_decref(rider.event);
}

static void propose(struct save *save) {
    char digits[17];
    text_random(digits, sizeof digits - 1);
    (void)snprintf(save->next.head.id, CHECKPOINT_ID_SIZE, CHECKPOINT_ID_PREFIX "%s", digits);
    save->next.head.is_rollback = false;
    save->next.created_at = clock_unix_ms();
    commit(save, true);
}

/* `next` now says what the volume holds. */
static void conclude(struct save *save) {
    struct session *session = save->session;
    struct head *head = &session->record.head, *next = &save->next.head;
    if (save->kind == SAVE_CHECKPOINT || save->anew || session->life.head_lost ||
        !text_equal(head->tree.root, next->tree.root)) {
        propose(save);
        return;
    }
    head->mark = next->mark;
    *next = *head;
    if (save->kind == SAVE_THOROUGH || session->unrecorded)
        commit(save, false);
    else
        finish(save, (struct wb_error){ 0 });
}

static void on_stored(void *data, const struct wb_error *outcome, const struct wb_tree *tree) {
    struct save *save = data;
    if (outcome->code) {
        fail_or_start_anew(save, outcome);
        return;
    }
    save->next.head.tree = *tree;
    conclude(save);
}

static void on_drained(void *data) {
    const struct save *save = data;
    if (save->changes)
        channel_pause(save->changes, false);
}

static uint64_t storage_quota(const struct session *session) {
    const struct tenant_config *tenant =
        tenants_find(session->engine->tenants, session->record.tenant);
    return tenant ? tenant->max_storage_bytes : NEVER;
}

static void on_changes(void *data, int stream, uint64_t offset, const char *bytes, size_t size) {
    static const struct checkpoint_save_events events = { .drained = on_drained,
                                                          .done = on_stored };
    (void)stream;
    (void)offset;
    struct save *save = data;
    const struct session *session = save->session;
    if (!save->objects)
        save->objects =
            checkpoint_save_new(session->engine->checkpoints, session->record.tenant,
                                storage_quota(session), &save->base.tree, &events, save);
    if (!checkpoint_save_write(save->objects, bytes, size))
        channel_pause(save->changes, true);
}

/* For a while, a routine save does not disturb a foreground command, whose end is saved anyway. */
static bool can_be_put_off(const struct save *save) {
    const struct session *session = save->session;
    const struct session_record *record = &session->record;
    bool routine = save->kind == SAVE_CHANGES && !save->askers && !save->anew &&
                   !record->save_error && record->warned_for != record->expires_at;
    return routine && session->sandbox->usage.has_foreground_job &&
           session->saves_put_off < MAX_PUT_OFF;
}

static void read_again_or_put_off(struct save *save) {
    struct wb_error why;
    drop_stream(save);
    if (save->holds || !still_has_sandbox(save)) {
        wb_fail(&why, WB_UNAVAILABLE, "the volume changed while it was read");
        finish(save, why);
    } else if (can_be_put_off(save)) {
        save->put_off = true;
        finish(save, (struct wb_error){ 0 });
    } else {
        save->holds = true;
        read_changes(save);
    }
}

static void on_changes_read(void *data, const struct channel_result *result) {
    struct save *save = data;
    save->changes = NULL;
    if (result->error.code) {
        finish(save, result->error);
    } else if (result->unsteady) {
        read_again_or_put_off(save);
    } else if (save->objects) {
        checkpoint_save_end(save->objects);
    } else {
        save->next.head.tree = save->base.tree;
        save->next.head.mark = save->base.mark;
        conclude(save);
    }
}

static void read_changes(struct save *save) {
    static const struct channel_events events = { .output = on_changes, .done = on_changes_read };
    struct session *session = save->session;
    const struct wb_policy *policy = &session->record.policy;
    save->anew |= session->life.head_lost;
    save->base = save->anew ? (struct head){ .mark = MARK_UNKNOWN } : session->record.head;
    save->next.head = (struct head){ .mark = mark_new(), .scope = scope_of(policy) };
    struct changes_spec spec = { .since = save->base.mark,
                                 .mark = save->next.head.mark,
                                 .gentle = !save->holds && !session->life.frozen,
                                 .thorough = save->kind != SAVE_CHANGES,
                                 .exclude = (const char *const *)policy->exclude.items };
    watchdog_start(session->sandbox);
    if (spec.gentle && !save->askers) /* so that can_be_put_off has fresh usage */
        session_send_lease(session, NULL);
    save->changes = link_changes(session->sandbox->link, &spec, &events, save);
}

static void roll_back(struct save *save) {
    save->next.head = errand_target(save->session);
    save->next.head.is_rollback = true;
    save->next.head.mark = mark_new(); /* by which on_written knows it */
    prove(save);
}

void save_begin(struct session *session, enum save_kind kind) {
    struct save *save = NEW(struct save);
    *save = (struct save){ .session = session_hold(session),
                           .kind = kind,
                           .generation = session->record.generation,
                           .began_us = clock_steady_us() };
    session->save = save;
    if (kind != SAVE_ROLLBACK) {
        save->askers = session->savers;
        session->savers = NULL;
    }
    struct wb_error why;
    if (engine_check_store(session->engine, &why) < 0) {
        finish(save, why);
    } else if (kind == SAVE_ROLLBACK) {
        roll_back(save);
    } else if (still_has_sandbox(save)) {
        read_changes(save);
    } else {
        save->next.head = session->record.head;
        propose(save);
    }
}

bool save_is_possible(const struct session *session) {
    const struct session_record *record = &session->record;
    return session->served && session_has_sandbox(record) && record->policy.when != WB_SAVE_NEVER &&
           session->sandbox && session->sandbox->attached;
}

void save_ask(struct session *session, struct engine_op *op) {
    (void)life_ask_save(&session->life, &session->record, session->record.generation);
    DL_APPEND(session->savers, op);
    session_advance(session);
}

void save_turn_away(struct session *session, const struct wb_error *why) {
    struct engine_op *savers = session->savers;
    session->savers = NULL;
    answer(savers, session, why);
}

void save_abort(struct session *session, const struct wb_error *why) {
    if (session->save && !session->save->writing)
        finish(session->save, *why);
}

void save_skip_proof(struct session *session) {
    if (session->save && session->save->proof && session->save->kind == SAVE_THOROUGH)
        finish(session->save, (struct wb_error){ 0 });
}

bool save_serves_request(const struct session *session) {
    return session->save && session->save->kind >= SAVE_CHECKPOINT;
}
