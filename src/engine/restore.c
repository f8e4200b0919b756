/* Lays a session's head on the sandbox that it has claimed. */
#include "base/memory.h"
#include "engine/private.h"

struct restore {
    struct session *session;
    struct checkpoint_read *tree;
    struct channel *lay;
};

void restore_stop(struct session *session) {
    struct restore *restore = session->restore;
    if (!restore)
        return;
    session->restore = NULL;
    checkpoint_read_free(restore->tree);
    if (restore->lay)
        channel_cancel(restore->lay);
    free(restore);
}

void restore_fail(struct session *session, const struct wb_error *why) {
    if (why->code == WB_GONE && session->record.state == STATE_RESTORING) {
        session_apply(session, EVENT_SANDBOX_DIED, why->message, NULL);
    } else if (why->code == WB_GONE) {
        restore_stop(session);
        claim_lost_sandbox(session, why);
    } else if (why->code == WB_CHECKPOINT_LOST && session->record.state == STATE_RESTORING) {
        session_apply(session, EVENT_CHECKPOINT_LOST, why->message, NULL);
    } else {
        struct wb_error failure = *why;
        wb_explain(&failure, "cannot restore the files");
        claim_fail(session, &failure);
    }
}

static void on_bytes(void *data, const char *bytes, size_t size) {
    const struct restore *restore = data;
    if (!channel_write(restore->lay, bytes, size))
        checkpoint_read_pause(restore->tree, true);
}

static void on_drained(void *data) {
    const struct restore *restore = data;
    if (restore->tree)
        checkpoint_read_pause(restore->tree, false);
}

static void on_read(void *data, const struct wb_error *outcome) {
    struct restore *restore = data;
    struct wb_error why = *outcome;
    checkpoint_read_free(restore->tree);
    restore->tree = NULL;
    if (why.code)
        restore_fail(restore->session, &why);
    else
        channel_end_input(restore->lay, true);
}

/* The agent can tell the end of the stream by itself, so it may answer before the read is done. */
static void on_laid(void *data, const struct channel_result *result) {
    struct restore *restore = data;
    struct session *session = restore->session;
    struct wb_error why = result->error;
    restore->lay = NULL;
    if (why.code) {
        /* A sandbox's word never ends a session. */
        why.code = why.code == WB_DISK_FULL ? why.code : WB_UNAVAILABLE;
        restore_fail(session, &why);
        return;
    }
    checkpoint_read_free(restore->tree);
    restore->tree = NULL;
    if (result->stopped_workload)
        warmup_again(session->sandbox, claim_complete);
    else
        claim_complete(session->sandbox);
}

void restore_begin(struct session *session) {
    static const struct channel_events lay_events = { .drained = on_drained, .done = on_laid };
    static const struct checkpoint_read_events read_events = { .output = on_bytes,
                                                               .done = on_read };
    struct session_record *record = &session->record;
    struct head *head = &record->head;
    if (!*head->tree.root) {
        head->mark = MARK_UNTOUCHED;
        claim_complete(session->sandbox);
        return;
    }
    /* Under other patterns the agent must not know the head's mark, so that it starts anew. */
    struct changes_spec spec = { .mark = head->mark + (head->scope != scope_of(&record->policy)),
                                 .exclude = (const char *const *)record->policy.exclude.items };
    struct restore *restore = NEW(struct restore);
    session->restore = restore;
    restore->session = session;
    restore->lay = link_lay(session->sandbox->link, &spec, &lay_events, restore);
    restore->tree = checkpoint_read_new(session->engine->checkpoints, record->tenant, &head->tree,
                                        CHECKPOINT_VOLUME, "", &read_events, restore);
    watchdog_start(session->sandbox);
}

struct checkpoint_read *engine_read(struct engine *engine, const struct session_record *record,
                                    enum checkpoint_view view, const char *path,
                                    const struct checkpoint_read_events *events, void *data) {
    return checkpoint_read_new(engine->checkpoints, record->tenant, &record->head.tree, view, path,
                               events, data);
}
