/* What clients ask of a session itself, one errand after another:
 *
 *     recall its key ──▶ list checkpoints, if it names one ──▶ the core's request ──▶ a write
 *
 * That write takes the key, in the same step as it records the effect. */
#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"
#include "loop/json.h"
#include "store/record.h"

#define MAX_ERRANDS 1024
#define MAX_NAMED 256

struct errand {
    struct session *session;
    const struct errand_request *request;
    struct engine_op *op;
    char
        subject[24]; /* of its key: the checkpoint that was made, or the generation that was left */
    struct head target; /* the checkpoint that it names */
    struct engine_op step;
    struct hold hold;
    uint64_t came_at_ms;
    bool committed;
    struct errand *prev, *next;
};

static void begin(struct errand *errand);

static void finish(struct errand *errand) {
    struct session *session = errand->session;
    DL_DELETE(session->errands, errand);
    bool has_next = session->errands != NULL;
    op_show(errand->op, session);
    hold_release(&errand->hold);
    free(errand);
    if (has_next)
        begin(session->errands);
    else
        session_release(session);
}

static void fail(struct errand *errand, const struct wb_error *why) {
    errand->op->error = *why;
    finish(errand);
}

/* A sleep or wake has happened whether or not Redis took it, and is recorded later. */
static void on_recorded(struct engine_op *step, const struct session_record *record) {
    struct errand *errand = CONTAINER_OF(step, struct errand, step);
    if (!record && (step->error.code == WB_ENDED || *errand->request->key.hash))
        errand->op->error = step->error;
    finish(errand);
}

/* Other calls may wake it during the write, so the reply is of the record as it is now. */
static void record_and_finish(struct errand *errand) {
    struct session_record shown = session_shown(errand->session);
    errand->request->reached(errand->op, &shown);
    errand->step = (struct engine_op){ .done = on_recorded };
    persist(
        errand->session,
        &(struct rider){ .key = &errand->request->key, .subject = "done", .holds_anyway = true },
        &errand->step);
}

static void on_awake(struct engine_op *step, const struct session_record *record) {
    struct errand *errand = CONTAINER_OF(step, struct errand, step);
    if (!record && errand->committed && step->error.code != WB_ENDED)
        wb_explain(&step->error, "it is rolled back, but does not run");
    if (!record && !(errand->committed && step->error.code == WB_BUDGET))
        fail(errand, &step->error);
    else if (errand->committed)
        finish(errand);
    else
        record_and_finish(errand);
}

static void wake(struct errand *errand) {
    errand->step = (struct engine_op){ .done = on_awake };
    errand->hold = (struct hold){ .use = USE_TO_WORK };
    use_begin(errand->session, &errand->hold, &errand->step);
}

void errand_answer(struct session *session, const struct wb_error *refusal) {
    struct errand *errand = session->errands;
    const char *save_error = session->record.save_error;
    struct wb_error why = *refusal;
    if (why.code == WB_UNAVAILABLE && save_error && session->sandbox &&
        redis_is_up(session->engine->redis))
        wb_fail(&why,
                session->save_code == WB_STORE_FULL || session->save_code == WB_TOO_LARGE
                    ? session->save_code
                    : WB_UNAVAILABLE,
                "%s: %s", refusal->message, save_error);
    if (why.code)
        fail(errand, &why);
    else
        record_and_finish(errand);
}

struct head errand_target(const struct session *session) {
    const struct errand *errand = session->errands;
    return errand->request->checkpoint ? errand->target : session->record.head;
}

void errand_equip(const struct session *session, struct proposal *proposal, struct rider *rider) {
    struct errand *errand = session->errands;
    const struct errand_request *request = errand->request;
    const char *id = proposal->head.id;
    rider->key = &request->key;
    rider->subject = id;
    if (request->kind == ERRAND_ROLLBACK) {
        (void)snprintf(errand->subject, sizeof errand->subject, "%" PRIu64,
                       session->record.generation);
        rider->subject = errand->subject;
        rider->event = event_new("session.rolled_back", &session->record,
                                 json_pack("{so}", "checkpoint", json_text(id)));
        return;
    }
    proposal->name = request->checkpoint;
    rider->event = event_new("checkpoint.created", &session->record,
                             json_pack("{ss ss?}", "checkpoint", id, "name", proposal->name));
}

void errand_saved(struct session *session, const struct wb_error *outcome,
                  const struct proposal *proposal) {
    struct errand *errand = session->errands;
    if (outcome->code) {
        fail(errand, outcome);
    } else if (errand->request->kind == ERRAND_ROLLBACK) {
        errand->committed = true;
        session_apply(session, EVENT_ROLLBACK, NULL, NULL);
        wake(errand);
    } else {
        json_auto_t *made = proposal_encode(proposal);
        errand->op->checkpoints = made;
        finish(errand);
    }
}

static void on_forgotten(void *data, const struct store_result *result) {
    struct errand *errand = data;
    engine_collect(errand->session->engine);
    errand->op->error = result->error;
    finish(errand);
}

static void perform(struct errand *errand) {
    static const enum request requests[] = {
        [ERRAND_SUSPEND] = REQUEST_SUSPEND,
        [ERRAND_HIBERNATE] = REQUEST_HIBERNATE,
        [ERRAND_CHECKPOINT] = REQUEST_CHECKPOINT,
        [ERRAND_ROLLBACK] = REQUEST_ROLLBACK,
    };
    struct session *session = errand->session;
    struct wb_error why;
    if ((session->engine->leaving && engine_check_ready(session->engine, &why) < 0) ||
        (errand->request->kind == ERRAND_ROLLBACK && seat_check_wake(session, &why) < 0)) {
        fail(errand, &why);
    } else if (errand->request->kind == ERRAND_FORGET) {
        store_discard(session->engine->redis, session->record.id, errand->target.id, on_forgotten,
                      errand);
    } else if (errand->request->kind == ERRAND_RESUME) {
        wake(errand);
    } else {
        life_request(&session->life, &session->record, requests[errand->request->kind],
                     clock_steady_ms());
        life_request_waited(&session->life, clock_steady_ms() - errand->came_at_ms);
        session_advance(session);
    }
}

const json_t *checkpoint_find(const json_t *list, const char *id_or_name, struct wb_error *err) {
    size_t i;
    const json_t *entry;
    json_array_foreach(list, i, entry)
        if (text_equal(json_string_value(json_object_get(entry, "id")), id_or_name) ||
            text_equal(json_string_value(json_object_get(entry, "name")), id_or_name))
            return entry;
    wb_fail(err, WB_NOT_FOUND, "the session has no checkpoint \"%.200s\"", id_or_name);
    return NULL;
}

static int check_name(const json_t *list, const char *name, struct wb_error *err) {
    size_t i, named = 0;
    const json_t *entry;
    json_array_foreach(list, i, entry)
        named += json_object_get(entry, "name") != NULL;
    struct wb_error absent;
    if (checkpoint_find(list, name, &absent))
        return wb_fail(err, WB_CONFLICT, "name: the session has a checkpoint \"%s\" already", name);
    if (named >= MAX_NAMED)
        return wb_fail(err, WB_TOO_LARGE, "name: the session has %d named checkpoints", MAX_NAMED);
    return 0;
}

static void on_listed(void *data, const struct store_result *result) {
    struct errand *errand = data;
    const struct errand_request *request = errand->request;
    struct engine_op *op = errand->op;
    op->error = result->error;
    if (op->error.code) {
        /* it ends below */
    } else if (op->repeated) {
        op->checkpoints = checkpoint_find(result->checkpoints, errand->subject, &op->error);
    } else if (request->kind == ERRAND_CHECKPOINT) {
        (void)check_name(result->checkpoints, request->checkpoint, &op->error);
    } else {
        errand->target =
            head_decode(checkpoint_find(result->checkpoints, request->checkpoint, &op->error));
    }
    if (op->error.code || op->repeated)
        finish(errand);
    else
        perform(errand);
}

static void list(struct errand *errand) {
    const struct session *session = errand->session;
    store_checkpoints(session->engine->redis, session->record.id, on_listed, errand);
}

static void prepare(struct errand *errand) {
    if (errand->request->checkpoint)
        list(errand);
    else
        perform(errand);
}

static void on_recalled(void *data, const struct store_result *result) {
    struct errand *errand = data;
    errand->op->error = result->error;
    errand->op->repeated = result->repeat_of != NULL;
    if (result->repeat_of && errand->request->kind == ERRAND_CHECKPOINT) {
        TEXT_COPY(errand->subject, result->repeat_of);
        list(errand);
    } else if (result->repeat_of && errand->request->kind == ERRAND_ROLLBACK &&
               (errand->session->record.state == STATE_RESTORING ||
                strtoull(result->repeat_of, NULL, 10) >= errand->session->record.generation)) {
        errand->committed = true; /* but its sandbox is still to come */
        wake(errand);
    } else if (result->repeat_of || result->error.code) {
        finish(errand);
    } else {
        prepare(errand);
    }
}

static void begin(struct errand *errand) {
    const struct session *session = errand->session;
    const struct errand_request *request = errand->request;
    struct wb_error *err = &errand->op->error;
    if (errand->op->abandoned)
        wb_fail(err, WB_CONFLICT, "its client has left");
    if (err->code || session_check_live(session, err) < 0 ||
        (request->checkpoint && session_check_saved(&session->record, clock_unix_ms(), err) < 0))
        finish(errand);
    else if (*request->key.hash)
        store_key(session->engine->redis, KEY_RECALL, &request->key, "", on_recalled, errand);
    else
        prepare(errand);
}

/* The queue holds its session for as long as it is not empty. */
void engine_errand(struct engine *engine, const char *id, const struct errand_request *request,
                   struct engine_op *op) {
    struct session *session = find_or_explain(engine, id, op);
    if (!session)
        return;
    const struct errand *each;
    size_t count;
    DL_COUNT(session->errands, each, count);
    if (count >= MAX_ERRANDS) {
        wb_fail(&op->error, WB_THROTTLED, "%d such requests already wait their turn", MAX_ERRANDS);
        op_finish(op, NULL);
        return;
    }
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){
        .session = session, .request = request, .op = op, .came_at_ms = clock_steady_ms()
    };
    DL_APPEND(session->errands, errand);
    if (count == 0) {
        session_hold(session);
        begin(errand);
    }
}
