/* sim.h: the real core in fake time, among models of all that it works with.
 *
 *   schedule, line, faults        time, connections and what goes wrong
 *   sandbox, store, books         the world, which outlives a daemon
 *   daemon, members, moves, money,
 *   persist, save, restore, use   src/engine in small: it carries out core's moves and orders
 *   clients                       what is asked of sessions
 *   rules                         what must hold, judged by the world and not by core's books */
#pragma once

#include "core/fleet.h"
#include "core/funds.h"
#include "faults.h"
#include "world.h"

/* One session through every daemon, as its client knows it. */
struct story {
    int number;
    struct session *session; /* NULL while no daemon has it */
    struct files promised;   /* what has been acknowledged as saved */
    unsigned deaths;
    uint64_t generation; /* the latest that a call entered, */
    int sandbox;         /* and its sandbox */
};

/* The daemon's side of a sandbox. */
struct member {
    struct fleet_member stock;
    struct sandbox *sandbox;
    struct session *session;
    struct line link;
    bool creating, laying;
};

enum purpose { TO_RUN, TO_WATCH, TO_FORK };

struct call {
    struct session *session;
    enum purpose purpose;
    bool writes;
    uint64_t takes_ms;
    struct workload leaves_running;

    struct member *member; /* the one that it entered */
    uint64_t generation;
    bool is_stalled;   /* frozen under it, for lack of money */
    struct files seen; /* the volume as it left it */
    struct call *prev, *next;
};

struct session {
    struct story *story;
    struct session_record record;
    struct life life;
    struct fleet_claim claim;
    struct member *member;
    bool served; /* a client has been told of it */
    bool stirred;
    uint64_t wake_at;

    unsigned writes; /* in flight */
    bool unrecorded, save_failed;

    struct call *waiting, *askers; /* for admission; for the next save */
    unsigned unanswered, working;  /* calls: all; those that have entered to work */
    enum request request;
    struct wb_tree rollback_to;

    /* Only the rules read these. */
    struct files rolled_back_to; /* its client hears of a rollback once the session runs again */
    uint64_t called_at, frozen_at;
    bool was_stopped; /* its latest freeze was for lack of money */
};

struct engine {
    bool up, loaded;
    unsigned era; /* of the store, when it last looked */
    struct line redis;
    struct fleet fleet;
    struct fleet_site site;
    struct fleet_pool pool;
    struct purse purse;
    uint64_t wake_at;
};

/* How often, over all runs. */
struct reached {
    unsigned long steps, states[STATE_COUNT], ends[END_COUNT], moves[MOVE_ANSWER + 1];
    unsigned long saves[SAVE_ROLLBACK + 1], orders[ORDER_REFUSE + 1], faults[FAULT_COUNT];
    unsigned long acknowledged, forks, adopted, reaped, saved_anew, heads_moved;
    unsigned long verdicts[VERDICT_EXHAUSTED + 1], recalls;
};

extern struct engine engine;
extern struct story stories[MAX_SESSIONS];
extern int story_count;
extern struct reached reached;

#define EACH_SESSION(session)                                                                      \
    for (struct session *session = session_after(NULL); session; session = session_after(session))

/* run.c. Each returns the rule that the run broke, or NULL. `trace` may be NULL. */
typedef const char *scenario(unsigned seed, FILE *trace);
/* A few sessions, of which anything is asked, and every fault. */
scenario simulate_storm;
/* As many as there can be spend one budget, while the daemon and the store come and go. */
scenario simulate_spree;

/* daemon.c */
void daemon_begin(size_t its_capacity, size_t its_queue_limit);
void daemon_restart(void);
void daemon_connect(void);
void daemon_disconnect(void);
/* Makes every move and carries out every order. */
void daemon_settle(void);
void daemon_drain(void);
struct session *session_new(struct story *story, const struct session_record *record);
struct session *session_after(const struct session *session);

/* members.c */
bool members_plan(void);
struct member *member_adopt(struct sandbox *sandbox);
void member_stop(struct member *member);
void member_lost(void *data);

/* moves.c */
extern const char *const move_names[MOVE_ANSWER + 1];
struct surroundings surroundings_of(const struct session *session);
/* Has life_next asked again, once the present step is over. */
void stir(struct session *session);
void session_drive(struct session *session);
void session_apply(struct session *session, enum session_event event);

struct lease;
typedef void leased_fn(struct session *session, const struct lease *lease);
struct lease {
    struct member *member;
    bool frozen;
    struct runway runway;
    uint64_t sent_at, rate;
    leased_fn *next;

    uint64_t cpu_us;
    bool has_processes;
};
/* `next`, if any, runs only if the agent answers. */
void session_lease(struct session *session, leased_fn *next);

/* persist.c */
typedef void written_fn(void *data, bool done);
void persist(struct session *session);
/* Gives `proposal` its serial. Without one, it only has the store confirm the head. */
void commit(struct session *session, struct head *proposal, written_fn *done, void *data);

/* money.c */
void money_recall(struct recall recall);
void money_answered(struct session *session, uint64_t version, const struct receipt *receipt);
/* Whether it must sleep, idle or not. */
bool money_stops(const struct session *session);
void rules_check_books(void);
/* Once the budget is spent. */
void rules_check_bill(void);

/* save.c */
extern const char *const save_names[SAVE_ROLLBACK + 1];
void save_begin(struct session *session, enum save_kind kind);

/* restore.c */
void restore_claim(struct session *session);
void restore_granted(struct session *session, struct member *member);
void restore_fail(struct session *session);

/* use.c */
void call_begin(struct call *call);
void calls_admit(struct session *session);
void calls_turn_away(struct session *session);
void calls_saved(struct call *calls, bool saved);

/* clients.c */
void clients_begin(void);
void clients_begin_spree(void);
void clients_stop(void);
struct story *any_story(void);
void client_fork(const struct session *parent);

/* rules.c */
void rules_check_step(void);
void rules_check_move(struct session *session, const struct move *move);
void rules_check_change(struct session *session, enum session_event event);
void rules_acknowledge(struct story *story, struct files files);
/* The store has taken a rollback, of which its client may never learn. */
void rules_excuse(struct session *session, struct files files);
void rules_check_calm(void);
void rules_check_nothing_left(void);
