/* world.h: what outlives a daemon: sandboxes with their agents, and the store. */
#pragma once

#include "core/funds.h"
#include "line.h"

#define FILE_COUNT 4

/* A volume's contents. Each write gives a file a higher number than any before it. */
struct files {
    unsigned of[FILE_COUNT];
};

#define NO_FILES ((struct files){ 0 })

bool files_equal(struct files a, struct files b);
/* Whether each file of `a` is at least as new as that of `b`. */
bool files_include(struct files a, struct files b);

/* sandbox.c */

#define MARK_UNTOUCHED 0
#define MARK_UNKNOWN UINT64_MAX

struct marked {
    uint64_t mark;
    struct files files;
};

/* What is left of its background processes, in milliseconds of running. */
struct workload {
    uint64_t busy_ms, writing_ms, living_ms;
};

struct sandbox {
    int number;
    bool alive, claimed, frozen;
    uint64_t freeze_at, end_at;
    struct member *member; /* what the daemon knows of it, if anything */
    struct story *served;  /* the first session that it was given to */

    struct files volume;
    struct marked given, asked_since;
    struct workload workload;
    uint64_t cpu_us, ran_until, held_until;
    struct sandbox *prev, *next;
};

struct host {
    struct sandbox *sandboxes; /* until they are destroyed */
    int created;
    unsigned writes;
    uint64_t marks;
    uint64_t ran_cost;   /* of workloads, while the store knew them to be running */
    uint64_t delay_cost; /* an agent counts only from when a lease reaches it */
};
extern struct host host;

struct changes {
    bool whole; /* otherwise a file that has not changed is 0 */
    struct files files;
};

struct sandbox *sandbox_create(void);
struct sandbox *sandbox_find(int number);
void sandbox_die(struct sandbox *sandbox);
void sandbox_destroy(struct sandbox *sandbox);
/* Lets the workload do what it would have done by now. */
void sandbox_catch_up(struct sandbox *sandbox);
void agent_lease(struct sandbox *sandbox, bool frozen, struct runway runway);
void agent_write(struct sandbox *sandbox);
void agent_lay(struct sandbox *sandbox, const struct head *head);
/* It knows the last `mark` and the last `since`. */
struct changes agent_changes(struct sandbox *sandbox, uint64_t since, uint64_t mark);

/* store.c */

#define MAX_SESSIONS 50
#define KEPT_CHECKPOINTS 8

struct tab {
    struct spend posted;
    struct slice slice;
};

struct entry {
    struct session_record record; /* its version is 0 while there is none */
    struct head head;
    struct wb_tree checkpoints[KEPT_CHECKPOINTS];
    size_t commits;
    struct tab tab;
};

struct store {
    bool up;
    uint64_t down_until, full_until, emptied_at;
    unsigned era;                  /* rises when it is emptied */
    uint64_t budget, exhausted_at; /* NEVER for none; the amount that was last used up */
    struct entry entries[MAX_SESSIONS];
};
extern struct store store;

/* A tree's name is its files, and the era of the store that took it. */
struct wb_tree tree_name(struct files files, unsigned era);
struct files tree_files(const struct wb_tree *tree);
bool tree_is_lost(const struct wb_tree *tree);

/* `proposal` may be NULL. One whose tree is lost is passed over. */
void store_write(struct entry *entry, const struct session_record *record,
                 const struct head *proposal);
void store_stop(uint64_t for_ms);
void store_empty(void);

/* books.c */

#define SIM_RATES ((struct rates){ .running = 1000 * HOUR_MS, .frozen = 250 * HOUR_MS })

struct receipt {
    enum verdict verdict;
    struct slice slice;
    struct standing standing;
};

struct standing books_standing(void);
struct receipt books_post(struct tab *tab, const struct meter *meter, struct ask ask);
/* Whether a new session would get no slice. */
bool books_refuse(struct ask ask, struct receipt *receipt);
