/* A daemon's start and death, its connection to the store, and its reaper. */
#include <utlist.h>

#include "sim.h"

#define REAP_INTERVAL_MS (5 * SECOND_MS)

struct engine engine;

static size_t capacity, queue_limit, pool_size;

struct session *session_new(struct story *story, const struct session_record *record) {
    struct session *session = story->session = MAKE(struct session);
    session->story = story;
    session->record = *record;
    stir(session);
    return session;
}

struct session *session_after(const struct session *session) {
    for (int i = session ? session->story->number + 1 : 0; i < story_count; i++)
        if (stories[i].session)
            return stories[i].session;
    return NULL;
}

static void attach(void *data) {
    struct member *member = data;
    if (!member->session)
        return;
    if (strikes(FAULT_ATTACH_FAILS)) {
        daemon_after(SECOND_MS, attach, member);
    } else if (!member->sandbox->alive) {
        member_lost(member);
    } else {
        member->link.open = true;
        session_lease(member->session, NULL);
        stir(member->session);
    }
}

static void adopt(struct story *story, const struct entry *entry) {
    struct session *session = session_new(story, &entry->record);
    struct session_record *record = &session->record;
    note("session %d is adopted as %s", story->number, session_state_names[record->state]);
    reached.adopted++;
    record->head = entry->head;
    record->meter.slice = entry->tab.slice;
    session->served = record->state != STATE_STARTING;
    struct surroundings around = surroundings_of(session);
    life_adopt(&session->life, record, &around);
    funds_adopt(&session->life, record, &around);
    struct sandbox *sandbox = sandbox_find(record->sandbox.pid);
    if (!session->served) {
        session_apply(session, EVENT_START_FAILED);
    } else if (sandbox) {
        session->member = member_adopt(sandbox);
        session->member->session = session;
        daemon_after(between(0, 20), attach, session->member);
        session->unrecorded = true; /* only a write's answer says whether the head is lost */
        persist(session);
    } else if (session_has_sandbox(record)) {
        session_apply(session, EVENT_SANDBOX_DIED);
    }
}

static void load(void) {
    for (int i = 0; i < story_count; i++)
        if (store.entries[i].record.version > 0 && store.entries[i].record.state != STATE_ENDED)
            adopt(&stories[i], &store.entries[i]);
    struct sandbox *sandbox;
    DL_FOREACH(host.sandboxes, sandbox) {
        reached.reaped += !sandbox->member;
        if (!sandbox->member)
            member_stop(member_adopt(sandbox));
    }
    engine.loaded = true;
}

static void persist_all(void) {
    engine.era = store.era;
    EACH_SESSION(session) {
        life_store_returned(&session->life);
        session->unrecorded = true;
        persist(session);
    }
}

static void reap(void *data) {
    daemon_after(REAP_INTERVAL_MS, reap, data);
    if (!engine.redis.open)
        return;
    if (engine.era != store.era)
        persist_all();
    EACH_SESSION(session)
    if (session->unrecorded && session->writes == 0)
        persist(session);
}

void daemon_connect(void) {
    if (!engine.up || !store.up)
        return;
    engine.redis.open = true;
    persist_all();
    if (!engine.loaded)
        load();
}

void daemon_disconnect(void) {
    line_cut(&engine.redis);
    EACH_SESSION(session)
    stir(session);
}

static void start(void *data) {
    note("a daemon starts");
    engine = (struct engine){
        .up = true,
        .redis.far_end_lives = &store.up,
        .fleet.queue_limit = queue_limit,
        .site.capacity = capacity,
        .pool = { .site = &engine.site, .target = pool_size, .max_starting = 2 },
    };
    fleet_add_pool(&engine.fleet, &engine.pool);
    daemon_after(REAP_INTERVAL_MS, reap, data);
    daemon_connect();
}

void daemon_begin(size_t its_capacity, size_t its_queue_limit) {
    capacity = its_capacity;
    queue_limit = its_queue_limit;
    pool_size = between(0, 2);
    start(NULL);
}

void daemon_restart(void) {
    drop_daemon_tasks();
    engine = (struct engine){ 0 };
    for (int i = 0; i < story_count; i++)
        stories[i].session = NULL;
    struct sandbox *sandbox;
    DL_FOREACH(host.sandboxes, sandbox) {
        sandbox_catch_up(sandbox);
        sandbox->held_until = 0; /* the save that held it has lost its reader */
        sandbox->member = NULL;
        if (!sandbox->claimed)
            sandbox_die(sandbox);
    }
    daemon_after(ONE_OF(1, 100, 10 * SECOND_MS), start, NULL);
}

void daemon_drain(void) {
    engine.pool.target = pool_size = 0;
}

void daemon_settle(void) {
    for (bool moved = engine.loaded; moved;) {
        EACH_SESSION(session)
        if (session->stirred)
            session_drive(session);
        moved = members_plan();
    }
}
