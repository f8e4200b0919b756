/* One save: the agent's changes, a tree in the store, and the commit of it. */
#include "sim.h"

const char *const save_names[SAVE_ROLLBACK + 1] = {
    "", "changes", "thorough", "checkpoint", "rollback",
};

struct save {
    struct session *session;
    enum save_kind kind;
    struct member *member; /* NULL if there is no sandbox to ask */
    struct call *askers;
    bool anew;
    uint64_t rolled_back_at; /* when it began */
    struct head base, next;
    struct changes changes;
};

static bool still_has_sandbox(const struct save *save) {
    return save->member && save->member->session;
}

static void finish(struct save *save, bool succeeded) {
    struct session *session = save->session;
    note("session %d: the save %s", session->story->number, succeeded ? "succeeds" : "fails");
    life_saved(&session->life, save->kind, succeeded, now.steady);
    if (still_has_sandbox(save) && session->save_failed == succeeded) {
        session->save_failed = !succeeded;
        persist(session);
    }
    reached.saved_anew += save->anew && succeeded;
    calls_saved(save->askers, succeeded);
    if (save->kind >= SAVE_CHECKPOINT)
        session->request = REQUEST_NONE;
    if (save->kind == SAVE_ROLLBACK && succeeded) {
        session->rolled_back_to = tree_files(&save->next.tree);
        session_apply(session, EVENT_ROLLBACK);
    }
    stir(session);
}

static void read_changes(struct save *save);

static void fail_or_start_anew(struct save *save) {
    if (save->anew || !still_has_sandbox(save)) {
        finish(save, false);
        return;
    }
    save->anew = true;
    read_changes(save);
}

static void on_written(void *data, bool done) {
    struct save *save = data;
    const struct session *session = save->session;
    if (!done || session->record.state == STATE_ENDED)
        finish(save, false);
    else if (session->life.head_lost || session->record.head.serial != save->next.serial)
        fail_or_start_anew(save);
    else
        finish(save, true);
}

static void propose(struct save *save) {
    save->next.is_rollback = save->kind == SAVE_ROLLBACK;
    commit(save->session, &save->next, on_written, save);
}

/* `next` now says what the volume holds. */
static void conclude(struct save *save) {
    struct session *session = save->session;
    struct head *head = &session->record.head;
    if (session->record.rolled_back_at != save->rolled_back_at) { /* the engine aborts it */
        finish(save, false);
        return;
    }
    if (save->kind == SAVE_CHECKPOINT || save->anew || session->life.head_lost ||
        !files_equal(tree_files(&head->tree), tree_files(&save->next.tree))) {
        propose(save);
        return;
    }
    head->mark = save->next.mark;
    save->next = *head;
    if (save->kind == SAVE_THOROUGH || session->unrecorded)
        commit(session, NULL, on_written, save);
    else
        finish(save, true);
}

static void serve_tree(struct message *message) {
    struct save *save = message->data;
    const struct changes *changes = &save->changes;
    struct files files = tree_files(&save->base.tree);
    for (int i = 0; i < FILE_COUNT; i++)
        if (changes->whole || changes->files.of[i])
            files.of[i] = changes->files.of[i];
    if (now.steady < store.full_until || (!changes->whole && tree_is_lost(&save->base.tree)))
        message->outcome = REFUSED;
    save->next.tree = tree_name(files, store.era);
}

static void on_tree(struct message *message) {
    struct save *save = message->data;
    if (message->outcome == DONE)
        conclude(save);
    else if (message->outcome == REFUSED && tree_is_lost(&save->base.tree))
        fail_or_start_anew(save);
    else
        finish(save, false);
}

static void store_tree(void *save) {
    line_send(&engine.redis,
              (struct message){ .serve = serve_tree, .done = on_tree, .data = save });
}

static void serve_changes(struct message *message) {
    struct save *save = message->data;
    struct sandbox *sandbox = save->member->sandbox;
    message->takes_ms = strikes(FAULT_SLOW_REPLY) ? between(50, 4000) : between(0, 3);
    save->changes = agent_changes(sandbox, save->base.mark, save->next.mark);
    sandbox->held_until = now.steady + message->takes_ms;
}

static void on_changes(struct message *message) {
    struct save *save = message->data;
    if (message->outcome != DONE) {
        finish(save, false);
    } else if (save->changes.whole || !files_equal(save->changes.files, NO_FILES)) {
        daemon_after(ONE_OF(0, 0, 2, 100), store_tree, save); /* packing takes time */
    } else {
        save->next = save->base;
        conclude(save);
    }
}

static void read_changes(struct save *save) {
    save->anew |= save->session->life.head_lost;
    save->base = save->anew ? (struct head){ .mark = MARK_UNKNOWN } : save->session->record.head;
    save->next = (struct head){ .mark = ++host.marks };
    line_send(&save->member->link,
              (struct message){ .serve = serve_changes, .done = on_changes, .data = save });
}

void save_begin(struct session *session, enum save_kind kind) {
    struct save *save = MAKE(struct save);
    *save = (struct save){ .session = session,
                           .kind = kind,
                           .next = session->record.head,
                           .rolled_back_at = session->record.rolled_back_at };
    reached.saves[kind]++;
    if (kind == SAVE_ROLLBACK) {
        save->next = (struct head){ .tree = session->rollback_to, .mark = ++host.marks };
    } else if (session_has_sandbox(&session->record)) {
        save->member = session->member;
        save->askers = session->askers;
        session->askers = NULL;
    }
    if (!engine.redis.open)
        finish(save, false);
    else if (save->member)
        read_changes(save);
    else
        propose(save);
}
