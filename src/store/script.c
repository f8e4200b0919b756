/* Running a script, and sorting what can go wrong into "not done" and "unknown". */
#include "base/memory.h"
#include "base/text.h"
#include "loop/work.h"
#include "store/redis_private.h"

#define MAX_CALLS 65536

struct script_call {
    struct redis *redis;
    void (*done)(void *data, const struct redis_reply *reply);
    void *data;
};

static void finish(struct script_call *call, const struct redis_reply *reply) {
    call->done(call->data, reply);
    call->redis->calls--;
    free(call);
}

static void on_unsent(void *data) {
    struct script_call *call = data;
    struct redis_reply reply = { 0 };
    wb_fail(&reply.error, WB_UNAVAILABLE, "Redis is %s", call->redis->up ? "overloaded" : "down");
    finish(call, &reply);
}

static void on_reply(redisAsyncContext *context, void *answer, void *call) {
    const redisReply *raw = answer;
    struct redis *redis = redis_heard(context, raw);
    struct redis_reply reply = { 0 };
    AUTO_FREE const char **values = xcalloc(raw ? raw->elements : 0, sizeof *values);
    if (!raw) {
        wb_fail(&reply.error, WB_OUTCOME_UNKNOWN, "Redis went down before it answered");
    } else if (raw->type == REDIS_REPLY_ARRAY) {
        for (; reply.count < raw->elements; reply.count++) {
            const char *value = raw->element[reply.count]->str;
            values[reply.count] = value ? value : "";
        }
        reply.values = values;
    } else {
        const char *said = raw->str ? raw->str : "";
        wb_fail(&reply.error, WB_UNAVAILABLE, "Redis refused: %.300s", said);
        /* A new connection loads the scripts again, and finds a new primary. */
        if (text_starts(said, "NOSCRIPT") || text_starts(said, "READONLY"))
            redis_drop(redis, WB_UNAVAILABLE, "%s", reply.error.message);
    }
    finish(call, &reply);
}

void redis_run(struct redis *redis, enum script script, const struct strings *arguments,
               void (*done)(void *data, const struct redis_reply *reply), void *data) {
    struct script_call *call = NEW(struct script_call);
    *call = (struct script_call){ .redis = redis, .done = done, .data = data };
    redis->calls++;

    AUTO_FREE const char **words = xcalloc(3 + arguments->count, sizeof *words);
    size_t count = 0;
    words[count++] = "EVALSHA";
    words[count++] = redis->hashes[script];
    words[count++] = "0";
    for (size_t i = 0; i < arguments->count; i++)
        words[count++] = arguments->items[i];
    if (!redis->up || redis->calls > MAX_CALLS || !redis_send(redis, on_reply, call, count, words))
        work_defer(redis->loop, on_unsent, call);
}
