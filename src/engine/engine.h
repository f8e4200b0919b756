/* engine.h: feeds events to the core and carries out its effects. Front doors use only this. */
#pragma once

#include <warmbox/provider.h>

#include "config/config.h"
#include "core/session.h"
#include "link/link.h"
#include "store/store.h"

#define DEFAULT_TENANT "default"

struct engine;
struct session;

struct engine_options {
    uv_loop_t *loop;
    const char *node, *deployment; /* must outlive the engine */
    const char *former_node;       /* the name that this state folder last ran under */
    wb_provider_opener *open_provider;
    bool purging; /* opened only for engine_purge: no pool is filled */
};

/* These three run the loop themselves, so they are called from outside it. */

/* Takes `config`. Returns once the sessions that an earlier daemon left have been adopted. */
struct engine *engine_open(const struct engine_options *options, struct config *config,
                           struct wb_error *err);
/* Ends every session, destroys every sandbox, and removes our keys. */
int engine_purge(struct engine *engine, size_t *sessions_ended, struct wb_error *err);
/* Stops, and returns once the pools are drained and every operation has ended. */
void engine_close(struct engine *engine);

/* Fails the claims that wait and the calls in flight, and leaves running sessions to be adopted. */
void engine_stop(struct engine *engine);
/* Takes `config`. On failure nothing has changed. */
int engine_reload(struct engine *engine, struct config *config, struct wb_error *err);
/* Good until the next reload. */
const struct config *engine_config(const struct engine *engine);
/* Fails while no session can be created. */
int engine_check_ready(const struct engine *engine, struct wb_error *err);

/* Sessions. `done` runs exactly once, perhaps inside the starting call. The caller keeps `op` and
 * every argument alive until then. `record` is NULL after an error, and lives until `done` returns.
 */
struct engine_op {
    void (*done)(struct engine_op *op, const struct session_record *record); /* may free `op` */
    struct wb_error error;
    bool repeated; /* create: an earlier request with the same key made the session */

    /* Private. */
    struct engine *engine;
    struct claim_request *request;
    struct session *awaited;
    struct engine_op *prev, *next;
};

struct claim_request {
    const char *template, *provider; /* NULL for the default, and for any */
    struct strings labels, env;      /* the engine may take these */
    struct wb_limits limits;
    uint64_t expires_in_ms; /* 0 for the whole lifetime */
    uint64_t wait_ms;       /* for capacity; NEVER for the configured time */
    struct request_key key;
};

struct session_change {
    uint64_t expires_in_ms; /* 0 leaves it */
    struct strings *labels; /* NULL leaves them; the engine may take them */
};

/* Ends once the session runs and is recorded. */
void engine_create(struct engine *engine, struct claim_request *request, struct engine_op *op);
/* The client has left, so unless it can come back with its key, the claim is dropped. */
void engine_abandon_create(struct engine_op *op);
void engine_get(struct engine *engine, const char *id, struct engine_op *op);
/* It has done with `change` when it returns. */
void engine_update(struct engine *engine, const char *id, const struct session_change *change,
                   struct engine_op *op);
/* Succeeds for a session that has ended or is unknown. While Redis is down, the end is recorded
 * later. */
void engine_delete(struct engine *engine, const char *id, struct engine_op *op);
/* For a call that needs the sandbox. On success `*held` is held until session_release. */
void engine_use(struct engine *engine, const char *id, struct session **held, struct engine_op *op);

void session_release(struct session *session); /* accepts NULL */
const struct session_record *session_record(const struct session *session);
/* Fails once the session has ended. Its channels then end with WB_ENDED. */
struct link *session_link(struct session *session, struct wb_error *err);
void session_count_cap_hit(struct session *session, enum wb_cap cap);

/* The ids of clients' commands have this bit, and those of `start` and `ready` do not. */
#define COMMAND_ID_BIT (UINT64_C(1) << 63)

struct command_id_text {
    char text[20];
};

uint64_t command_id_new(void);
struct command_id_text command_id_format(uint64_t id);
/* 0 if it is no such id. */
uint64_t command_id_parse(const char *text);
/* {status, exit_code, duration_ms, caps_hit} */
json_t *command_outcome(const struct job_info *info);

/* Starts `wanted` within the session's caps and on top of its env. A timeout of 0 is the default.
 */
struct channel *session_run(struct session *session, const struct job_spec *wanted, bool background,
                            const struct view *view, const struct channel_events *events,
                            void *data, struct wb_error *err);

/* Calls that the store answers, with its contract. */
void engine_list(struct engine *engine, const struct store_query *query, store_done *done,
                 void *data);
void engine_take_key(struct engine *engine, const struct request_key *key, const char *subject,
                     store_done *done, void *data);
/* For a request that had no effect. Only a key that stands for this very subject is affected. */
void engine_return_key(struct engine *engine, const struct request_key *key, const char *subject);
void engine_events(struct engine *engine, const char *session, const char *after, size_t limit,
                   store_done *done, void *data);
/* `notify` runs whenever this daemon has recorded events. NULL stops that. */
void engine_watch_events(struct engine *engine, void (*notify)(void *data), void *data);

/* An array of {template, provider, template_digest, ready, starting, ...}. */
json_t *engine_pools(const struct engine *engine);
/* Appends the Prometheus text format. */
void engine_metrics(struct engine *engine, struct buffer *out);
