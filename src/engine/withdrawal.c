/* A mount cannot be taken from processes that hold it open. So a session whose template no longer
 * grants one of its host paths is saved, and loses its sandbox. */
#include "base/memory.h"
#include "engine/private.h"

struct withdrawal {
    struct engine_op save;
    struct session *session;
    uint64_t generation;
    char *detail;
};

static const char *excess(const struct session *session) {
    const struct session_record *record = &session->record;
    if (record->scope.read.count + record->scope.write.count == 0)
        return NULL;
    const struct template_config *template =
        config_template(session->engine->config, record->template);
    struct scope allowed =
        template ? (struct scope){ template->read, template->write } : (struct scope){ 0 };
    return scope_excess(&record->scope, &allowed);
}

bool scope_is_revoked(const struct session *session) {
    const struct session_record *record = &session->record;
    return session->withdrawn_generation != record->generation && session_has_sandbox(record) &&
           session_surroundings(session).attached && excess(session);
}

/* The gate outranks the files: if the save has failed, the event of the crash says so. */
static void on_saved(struct engine_op *save, const struct session_record *saved) {
    (void)saved;
    AUTO_FREE struct withdrawal *withdrawal = CONTAINER_OF(save, struct withdrawal, save);
    AUTO_FREE char *detail = withdrawal->detail;
    struct session *session = withdrawal->session;
    if (session->record.generation == withdrawal->generation && !session->engine->stopping &&
        session_has_sandbox(&session->record))
        session_apply(session, EVENT_SANDBOX_DIED, detail, NULL);
    session_release(session);
}

void scope_withdraw(struct session *session) {
    struct withdrawal *withdrawal = NEW(struct withdrawal);
    *withdrawal = (struct withdrawal){
        .save.done = on_saved,
        .session = session_hold(session),
        .generation = session->record.generation,
        .detail = xasprintf("its template no longer grants it %s", excess(session)),
    };
    session->withdrawn_generation = withdrawal->generation;
    if (save_is_possible(session))
        save_ask(session, &withdrawal->save);
    else
        on_saved(&withdrawal->save, NULL);
}
