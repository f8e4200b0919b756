/* states.h: more words, for the tests that move a session from state to state. */
#pragma once

#include "harness.h"

/* A session's life (states.c). An action is the last part of a POST route, such as "suspend". */

struct call *begin_act(const struct session *session, const char *action, const char *json);
struct call *act(const struct session *session, const char *action, const char *json);
/* These four must succeed. They give the Session. */
const json_t *suspend(const struct session *session);
const json_t *hibernate(const struct session *session);
const json_t *resume(const struct session *session);
const json_t *roll_back(const struct session *session, const char *checkpoint);
/* Gives its id. `name` may be NULL. */
const char *make_checkpoint(const struct session *session, const char *name);
const struct session *fork_of(const struct session *session, const char *json);

#define EXPECT_STATE(session, state)                                                               \
    EXPECT_JSON(get((session)->path), format("{'state': '%s'}", state))

/* The Session, once it matches. */
const json_t *await_session(const struct session *session, const char *pattern);
const json_t *await_state(const struct session *session, const char *state);
/* Kills the agent of its present sandbox, and waits for nothing. */
void kill_agent(const struct session *session);
/* Kills it, and gives the Session once it runs in the next generation. */
const json_t *crash(const struct session *session);
/* Moves the end to now, and gives the Session once it has passed. */
const json_t *expire(const struct session *session);
/* Reloads with these keys for the template `default`, which must change its digest. */
void change_template(const char *keys);

/* Runs a script that must exit 0, with `saved` true or with it false. */
void run_saved(const struct session *session, const char *script);
void run_unsaved(const struct session *session, const char *script);
/* The contents of a file that must be readable. */
const char *file_text(const struct session *session, const char *path);
/* Fills a file with this much, such as "4M", that neither compresses nor repeats. */
const char *noise(const char *file, const char *size);

const json_t *events_of(const struct session *session);
size_t count_events(const struct session *session, const char *type);
/* The first of its events that has this type and these further fields, once there is one. */
const json_t *await_event_of(const struct session *session, const char *type, const char *fields);
/* A time, as seconds since 1970. */
double seconds_at(const json_t *value, const char *path);

/* Whether a script on the host prints the same now and a moment later. */
bool stays_the_same(const char *script);
/* Asserts that the sandbox has processes besides its agent, and that they get no CPU time. */
void expect_frozen(const struct session *session);

/* Redis (store.c). */

/* The `yaml` of a daemon that uses this Redis, and soon gives up on its silence. */
const char *redis_at(const char *url);
const char *by_port(const struct redis *redis);
/* Starts a Redis of the test's own, and a daemon on it with full pools. */
struct redis *serve_on_own_redis(void);
const char *ask(const struct redis *redis, const char *const *arguments);
void await_readiness(long status);

/* These three look at the embedded Redis. */
void remove_largest_object(void);
void damage_largest_object(void);
/* Waits until the gauge is 0 and none of the keys of docs/checkpoints.md is left. */
void await_empty_store(void);
uint64_t stored_bytes(void);
