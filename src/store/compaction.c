/* Has the embedded server rewrite its append-only file once most of that is garbage.
 *
 * Redis's own rule goes by growth. So it would copy all that it holds several times during one
 * large save, which frees nothing and stalls every durable write. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "store/redis_private.h"

#define INTERVAL_MS (10 * SECOND_MS)
#define LEAST_GARBAGE_BYTES (64 * MIB)

static void send_word(struct redis *redis, redisCallbackFn *on_reply, const char *word) {
    (void)redis_send(redis, on_reply, NULL, (struct redis_words){ .values = &word, .count = 1 });
}

static uint64_t figure(const char *info, const char *line_start) {
    const char *line = strstr(info, line_start);
    return line ? strtoull(line + strlen(line_start), NULL, 10) : 0;
}

/* A refusal means that one is under way. */
static void on_begun(redisAsyncContext *context, void *reply, void *unused) {
    (void)unused;
    (void)redis_heard(context, reply);
}

static void on_info(redisAsyncContext *context, void *reply, void *unused) {
    (void)unused;
    struct redis *redis = redis_heard(context, reply);
    const char *info = reply ? ((redisReply *)reply)->str : NULL;
    if (info && redis->context == context &&
        figure(info, "\naof_current_size:") >
            2 * figure(info, "\nused_memory:") + LEAST_GARBAGE_BYTES)
        send_word(redis, on_begun, "BGREWRITEAOF");
}

void compaction_consider(struct redis *redis) {
    uint64_t now = clock_steady_ms();
    if (!redis->embedded || !redis->up || now < redis->compaction_due_ms)
        return;
    redis->compaction_due_ms = now + INTERVAL_MS;
    send_word(redis, on_info, "INFO");
}
