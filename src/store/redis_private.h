/* redis_private.h: what redis.c, handshake.c and script.c share. */
#pragma once

#include <hiredis/async.h>

#include "config/redis_address.h"
#include "loop/timer.h"
#include "store/embedded.h"
#include "store/redis.h"

struct redis {
    uv_loop_t *loop;
    struct redis *first, *second; /* the other connection of a pair, or NULL */
    struct redis_address address; /* the first one owns it */
    struct embedded *embedded;    /* or NULL */
    uint64_t timeout_ms;
    uint64_t max_events; /* for store.c */
    void (*changed)(void *data);
    void *data;

    redisAsyncContext *context;
    uv_getaddrinfo_t lookup;
    struct timer *timer;
    bool up, resolving, closing, warned;
    unsigned failures; /* attempts to connect, since the last that worked */
    uint64_t connections;
    unsigned address_count;
    struct wb_error trouble; /* why it is down; WB_THROTTLED while Redis loads */
    size_t calls;            /* whose `done` has not run */
    size_t awaited;          /* replies, pings and the handshake's included */
    uint64_t heard_at_ms, compaction_due_ms;
    size_t scripts_loaded;
    char hashes[SCRIPT_COUNT][41];
};

/* Sends a command. `on_reply` must begin with redis_heard. */
bool redis_send(struct redis *redis, redisCallbackFn *on_reply, void *data,
                struct redis_words words);
/* Keeps the books for a reply, which is NULL if the connection is lost. */
struct redis *redis_heard(const redisAsyncContext *context, const redisReply *reply);
/* Drops the connection, if there is one, and tries again soon. */
__attribute__((format(printf, 3, 4))) void redis_drop(struct redis *redis, enum wb_code code,
                                                      const char *format, ...);
void redis_came_up(struct redis *redis);

/* Logs in, checks the server and loads the scripts. Ends in redis_came_up or redis_drop. */
void handshake_start(struct redis *redis);

/* Cheap to call often. */
void compaction_consider(struct redis *redis);
