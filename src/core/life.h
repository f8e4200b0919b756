/* life.h: when a session sleeps, wakes, saves and is restored. No clock, no I/O and no allocation.
 *
 * As with the fleet, the caller reports what happens, and then calls life_next and makes its moves
 * until there are none. Each is worked out from the present state, so no order of events can leave
 * a call waiting or a sandbox running. A zeroed life is that of a new session. */
#pragma once

#include "core/session.h"

enum write_state { WRITE_CONFIRMED, WRITE_IN_FLIGHT, WRITE_FAILED };

struct surroundings {
    uint64_t unix_ms;   /* for the lifetime, which is stored and shown */
    uint64_t steady_ms; /* for all else */
    bool store_up;
    bool budgeted;          /* its tenant or the deployment has a budget */
    bool crowded;           /* its memory is wanted: see life_can_yield */
    bool attached;          /* to the agent of its sandbox */
    enum write_state write; /* of the record as it is now */
};

/* Both kinds keep a session from being idle. Only work holds up a sleep that was asked for. */
enum call_kind { CALL_WORKS, CALL_WATCHES, CALL_KINDS };

/* What a client has asked of the session itself. There is one at a time. */
enum request {
    REQUEST_NONE,
    REQUEST_SUSPEND,
    REQUEST_HIBERNATE,
    REQUEST_CHECKPOINT,
    REQUEST_ROLLBACK
};

enum save_kind {
    SAVE_NONE,
    SAVE_CHANGES,    /* what the agent reports; with nothing new, it need not ask the store */
    SAVE_THOROUGH,   /* scans everything, and succeeds only if the store confirms the head */
    SAVE_CHECKPOINT, /* the request: a new checkpoint, of the head's files if there is no sandbox */
    SAVE_ROLLBACK,   /* the request: moves the head; if that succeeds, EVENT_ROLLBACK follows */
};

enum move_type {
    MOVE_NONE,      /* until something happens, or `wait_ms` has passed */
    MOVE_EVENT,     /* pass `event` to life_step; `error` may say why */
    MOVE_WARN,      /* set `warned_for` to `expires_at`, and write the record */
    MOVE_WARN_COST, /* set `cost_warned_for` to its cap, and write the record */
    MOVE_POST,      /* write the record */
    MOVE_LEASE,     /* send a lease, since its money lasts for another time than the agent knows */
    MOVE_FREEZE, /* send a lease that follows `frozen`; later requests to the agent come after it */
    MOVE_THAW,   /* the same */
    MOVE_SAMPLE, /* ask the agent what the workload uses, for life_sampled */
    MOVE_SAVE,   /* begin a `save`, which serves all who have asked; then life_saved, always */
    MOVE_CLAIM,  /* get a sandbox and lay the head on it: EVENT_SANDBOX_READY or life_unrestored */
    MOVE_ADMIT,  /* life_enter each call that waits */
    MOVE_TURN_AWAY, /* fail each call that waits, with `error` */
    MOVE_ANSWER,    /* the request is over, with `error` or none */
};

struct move {
    enum move_type type;
    enum session_event event;
    enum save_kind save;
    uint64_t wait_ms;
    struct wb_error error;
};

/* See funds.h. Times are steady. */
struct funds {
    uint64_t metered_at, posted_at, retry_at;
    uint64_t asked_in; /* the version of the write that asks for a slice, while it is in flight */
    uint64_t ask_at;   /* the total at which to ask again */
    uint64_t recalled_to;
    unsigned dry_refusals; /* in a row, while others held what is left */
    bool recalled, posted_running, lease_is_stale;
    bool broke; /* it was refused, and must do without a sandbox */
};

struct life {
    /* The caller may read these. */
    unsigned waiting;           /* calls; MOVE_ADMIT and MOVE_TURN_AWAY leave none */
    unsigned calls[CALL_KINDS]; /* that have entered */
    enum request request;
    bool frozen;
    bool head_lost; /* the store lacks it, so the next save must start anew */
    uint64_t active_at;

    uint64_t give_up_at; /* on the request */
    bool died_meanwhile; /* the sandbox that it began on */
    bool settling;       /* the new generation is not recorded yet */

    /* Idleness. */
    bool quiet; /* no process lives, so nothing happens until the next call */
    bool sampling, has_baseline;
    uint64_t sample_at, cpu_us;
    uint64_t calm_at; /* when two samples last showed that the workload is not busy */

    /* Saving. */
    bool saving, save_asked, dirty;
    enum save_kind tried, covering, secured; /* since the freeze: begun, in flight, succeeded */
    unsigned save_failures;
    uint64_t save_at, save_began_at, last_save_for;

    /* Restoring. */
    bool claiming, reviving; /* the second: after a crash, so it needs no call to go on */
    unsigned crashes, restore_failures;
    uint64_t born_at, rest_until, retry_at;

    struct funds funds;
};

struct move life_next(struct life *life, struct session_record *record,
                      const struct surroundings *around);
/* session_step, with the crash loop judged. After EFFECT_RELEASE, those who have asked for a save
 * that has not begun are not saved, and no sample is awaited. */
unsigned life_step(struct life *life, struct session_record *record, enum session_event event,
                   const struct surroundings *around);

/* For a session that an earlier daemon left. */
void life_adopt(struct life *life, const struct session_record *record,
                const struct surroundings *around);

/* Times below are steady. */

void life_wait(struct life *life);
void life_enter(struct life *life, enum call_kind kind, uint64_t now);
/* `generation` is the one that the call entered. */
void life_leave(struct life *life, const struct session_record *record, enum call_kind kind,
                uint64_t generation, uint64_t now);
/* Whether it would hibernate if it were crowded. */
bool life_can_yield(const struct life *life, const struct session_record *record, uint64_t now);
/* Whether a call is to be saved before it returns. */
bool life_saves_on_call(const struct session_record *record);
/* False if what was done in that generation cannot be saved. Otherwise the next MOVE_SAVE tells. */
bool life_ask_save(struct life *life, const struct session_record *record, uint64_t generation);

/* Only while there is none. It lasts until MOVE_ANSWER, or until the save that it asks for ends. */
void life_request(struct life *life, const struct session_record *record, enum request request,
                  uint64_t now);

/* It has waited this long for its turn, which counts against its patience. */
void life_request_waited(struct life *life, uint64_t waited_ms);

/* A foreground command runs, though its call may have gone. */
void life_works(struct life *life, const struct session_record *record, uint64_t now);
void life_sampled(struct life *life, const struct session_record *record, uint64_t cpu_us,
                  bool has_processes, uint64_t now);
void life_saved(struct life *life, enum save_kind kind, bool succeeded, uint64_t now);
/* The sandbox that was claimed, if any, is no longer the session's. The calls that wait have been
 * failed. */
void life_unrestored(struct life *life, uint64_t now);

/* What a write's answer said: that the store lacks the head, or has another than we knew. */
void life_head_checked(struct life *life, bool lost, bool moved);
void life_store_returned(struct life *life);
