/* A provider that has stopped may leave its sandboxes running, only to end them when it returns. So
 * each session that has somewhere else to go is hibernated between two calls, and woken there. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine/private.h"
#include "loop/log.h"

#define MAX_EVACUATING 8
#define RETRY_MS 1000

struct evacuation {
    struct engine_op op;
    struct errand_request request;
    struct site *site;
    char id[SESSION_ID_SIZE];
    bool was_running;
};

static void ignore(struct engine_op *op, const struct session_record *record) {
    (void)op, (void)record;
}

static void on_done(struct engine_op *op, const struct session_record *record);

static void ask(struct evacuation *evacuation, enum errand_kind kind) {
    evacuation->op = (struct engine_op){ .done = on_done };
    evacuation->request = (struct errand_request){ .kind = kind, .reached = ignore };
    engine_errand(evacuation->site->engine, evacuation->id, &evacuation->request, &evacuation->op);
}

static void on_done(struct engine_op *op, const struct session_record *record) {
    struct evacuation *evacuation = CONTAINER_OF(op, struct evacuation, op);
    struct site *site = evacuation->site;
    if (record && evacuation->request.kind == ERRAND_HIBERNATE && evacuation->was_running) {
        ask(evacuation, ERRAND_RESUME);
        return;
    }
    if (!record)
        log_warn("cannot move a session off its provider", "session", evacuation->id, "provider",
                 site->name, "error", op->error.message);
    else
        timer_set(site->prober, 0); /* for the next */
    site->evacuating--;
    free(evacuation);
}

static bool has_refuge(const struct session *session) {
    const struct session_record *record = &session->record;
    const struct template_config *template =
        config_template(session->engine->config, record->template);
    for (size_t i = 0; template && !record->provider_pinned && i < template->providers.count; i++) {
        const struct pool *pool =
            pool_find(session->engine, template->name, template->providers.items[i]);
        if (fleet_is_sound(&pool->stock) && claim_fits(record, pool))
            return true;
    }
    return false;
}

static bool can_leave(const struct sandbox *sandbox, bool even_if_busy) {
    const struct session *session = sandbox->session;
    return session && session->served && session_has_sandbox(&session->record) &&
           session->record.policy.when != WB_SAVE_NEVER && !session->errands &&
           (even_if_busy || session->life.calls[CALL_WORKS] == 0) &&
           clock_steady_ms() >= sandbox->evacuate_at && has_refuge(session);
}

static void evacuate(struct sandbox *sandbox) {
    const struct session_record *record = &sandbox->session->record;
    struct evacuation *evacuation = NEW(struct evacuation);
    evacuation->site = sandbox->site;
    evacuation->was_running = record->state == STATE_RUNNING;
    TEXT_COPY(evacuation->id, record->id);
    log_info("moving a session off its provider", "session", record->id, "provider",
             sandbox->site->name);
    sandbox->evacuate_at = clock_steady_ms() + RETRY_MS;
    sandbox->site->evacuating++;
    ask(evacuation, ERRAND_HIBERNATE);
}

static void evacuate_some(struct site *site, bool even_if_busy) {
    struct sandbox *sandbox, *next;
    HASH_ITER(hh, site->engine->sandboxes, sandbox, next)
        if (site->evacuating < MAX_EVACUATING && sandbox->site == site &&
            can_leave(sandbox, even_if_busy))
            evacuate(sandbox);
}

void evacuation_advance(struct site *site) {
    const struct engine *engine = site->engine;
    if (site->outage.code != WB_GONE || engine->leaving || engine->options.purging ||
        !redis_is_up(engine->redis))
        return;
    evacuate_some(site, false);
    evacuate_some(site, true); /* these may keep their turn for seconds */
}
