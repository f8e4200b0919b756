/* Running a script, and sorting what can go wrong into "not done" and "unknown". */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "loop/work.h"
#include "store/redis_private.h"

#define MAX_CALLS 65536

struct script_call {
    struct redis *redis;
    enum wb_code if_full;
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

static void on_reply(redisAsyncContext *context, void *answer, void *data) {
    struct script_call *call = data;
    const redisReply *raw = answer;
    struct redis *redis = redis_heard(context, raw);
    struct redis_reply reply = { 0 };
    AUTO_FREE const char **values = xcalloc(raw ? raw->elements : 0, sizeof *values);
    AUTO_FREE size_t *sizes = xcalloc(raw ? raw->elements : 0, sizeof *sizes);
    if (!raw) {
        wb_fail(&reply.error, WB_OUTCOME_UNKNOWN, "Redis went down before it answered");
    } else if (raw->type == REDIS_REPLY_ARRAY) {
        for (; reply.count < raw->elements; reply.count++) {
            const char *value = raw->element[reply.count]->str;
            values[reply.count] = value ? value : "";
            sizes[reply.count] = raw->element[reply.count]->len;
        }
        reply.values = values;
        reply.sizes = sizes;
    } else {
        const char *said = raw->str ? raw->str : "";
        bool full = strstr(said, "OOM command not allowed"); /* 6.2 puts the script's name first */
        wb_fail(&reply.error, full ? call->if_full : WB_UNAVAILABLE, "Redis refused: %.300s", said);
        /* A new connection loads the scripts again, and finds a new primary. */
        if (text_starts(said, "NOSCRIPT") || text_starts(said, "READONLY"))
            redis_drop(redis, WB_UNAVAILABLE, "%s", reply.error.message);
    }
    finish(call, &reply);
}

static bool send_script(struct script_call *call, enum script script,
                        struct redis_words arguments) {
    const char *head[] = { "EVALSHA", call->redis->hashes[script], "0" };
    size_t count = COUNT_OF(head) + arguments.count;
    AUTO_FREE const char **values = xcalloc(count, sizeof *values);
    AUTO_FREE size_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        bool in_head = i < COUNT_OF(head);
        values[i] = in_head ? head[i] : arguments.values[i - COUNT_OF(head)];
        sizes[i] =
            in_head || !arguments.sizes ? strlen(values[i]) : arguments.sizes[i - COUNT_OF(head)];
    }
    return redis_send(call->redis, on_reply, call, (struct redis_words){ values, sizes, count });
}

static void start(struct script_call wanted, enum script script, struct redis_words words) {
    struct script_call *call = NEW(struct script_call);
    *call = wanted;
    struct redis *redis = call->redis;
    redis->calls++;
    bool sent = redis->up && redis->calls <= MAX_CALLS &&
                (script == SCRIPT_NONE ? redis_send(redis, on_reply, call, words)
                                       : send_script(call, script, words));
    if (!sent)
        work_defer(redis->loop, on_unsent, call);
}

void redis_run(struct redis *redis, enum script script, const struct strings *arguments,
               void (*done)(void *data, const struct redis_reply *reply), void *data) {
    struct redis_words words = { .values = (const char *const *)arguments->items,
                                 .count = arguments->count };
    start((struct script_call){ redis, WB_UNAVAILABLE, done, data }, script, words);
}

void redis_run_bulk(struct redis *redis, enum script script, struct redis_words words,
                    void (*done)(void *data, const struct redis_reply *reply), void *data) {
    start((struct script_call){ redis, WB_STORE_FULL, done, data }, script, words);
}
