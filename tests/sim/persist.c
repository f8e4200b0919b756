/* Writes sessions to the store, and takes its word on their heads. */
#include <inttypes.h>

#include "sim.h"

struct write {
    struct session *session;
    struct session_record record;
    const struct head *proposal;
    struct ask ask;
    written_fn *done;
    void *data;

    struct receipt receipt;
    struct head stored;
    bool lost;
};

static bool was_accepted(const struct write *write) {
    return write->stored.serial == write->record.version;
}

static void serve(struct message *message) {
    struct write *write = message->data;
    struct entry *entry = &store.entries[write->session->story->number];
    if (strikes(FAULT_WRITE_REFUSED)) {
        message->outcome = REFUSED;
        return;
    }
    struct receipt refusal;
    if (!entry->record.version && write->record.state == STATE_STARTING &&
        books_refuse(write->ask, &refusal)) {
        write->receipt = refusal;
        message->outcome = REFUSED;
        return;
    }
    struct sandbox *sandbox = sandbox_find(entry->record.sandbox.pid ?: write->record.sandbox.pid);
    if (sandbox)
        sandbox_catch_up(sandbox);
    if (entry->record.state != STATE_ENDED)
        write->receipt = books_post(&entry->tab, &write->record.meter, write->ask);
    store_write(entry, &write->record, write->proposal);
    write->stored = entry->head;
    write->lost = tree_is_lost(&entry->head.tree);
    if (was_accepted(write) && write->session->request == REQUEST_ROLLBACK)
        rules_excuse(write->session, tree_files(&entry->head.tree));
}

static void confirmed(const struct write *write) {
    struct session *session = write->session;
    if (write->stored.serial < session->record.head.serial) {
        session->unrecorded = true;
        persist(session);
        return;
    }
    bool newer = write->stored.serial > session->record.head.serial;
    if (newer)
        session->record.head = write->stored;
    life_head_checked(&session->life, write->lost, newer && !was_accepted(write));
    reached.heads_moved += newer && !was_accepted(write);
    if (write->record.state == STATE_STARTING && write->proposal && !was_accepted(write))
        session_apply(session, EVENT_START_FAILED);
    session->served |= write->record.state == STATE_RUNNING;
}

static void on_written(struct message *message) {
    const struct write *write = message->data;
    struct session *session = write->session;
    bool done = message->outcome == DONE;
    note("session %d: write %" PRIu64 " %s, with head %" PRIu64 "%s", session->story->number,
         write->record.version, done ? "is done" : "fails", write->stored.serial,
         write->lost ? ", which is lost" : "");
    session->writes--;
    money_answered(session, write->record.version,
                   message->outcome == UNKNOWN ? &(struct receipt){ 0 } : &write->receipt);
    session->unrecorded = !done;
    if (done)
        confirmed(write);
    else if (!session->served)
        session_apply(session, EVENT_START_FAILED);
    if (write->done)
        write->done(write->data, done);
    stir(session);
}

void commit(struct session *session, struct head *proposal, written_fn *done, void *data) {
    struct write *write = MAKE(struct write);
    session->record.version++;
    session->writes++;
    if (proposal) {
        proposal->serial = session->record.version;
        faults_tempt();
    }
    struct surroundings around = surroundings_of(session);
    struct ask ask = funds_post(&session->life, &session->record, &around);
    *write = (struct write){ .session = session,
                             .ask = ask,
                             .record = session->record,
                             .proposal = proposal,
                             .done = done,
                             .data = data };
    line_send(&engine.redis, (struct message){ .serve = serve, .done = on_written, .data = write });
    stir(session);
}

void persist(struct session *session) {
    commit(session, NULL, NULL, NULL);
}
