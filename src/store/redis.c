/* Connecting, noticing trouble, and connecting again. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/log.h"
#include "store/adapter.h"
#include "store/redis_private.h"

#define FIRST_RETRY_MS UINT64_C(5)
#define MAX_RETRY_MS UINT64_C(500)
#define LOADING_PATIENCE_MS (5 * MINUTE_MS)

static void go_down(struct redis *redis) {
    bool was_up = redis->up;
    redis->up = false;
    if (redis->closing)
        return;
    timer_set(redis->timer, MIN(FIRST_RETRY_MS << MIN(redis->failures, 8), MAX_RETRY_MS));
    redis->failures++;
    if (was_up && redis->changed) {
        log_error("Redis is down", "error", redis->trouble.message);
        redis->changed(redis->data);
    }
}

static void note_unreachable(struct redis *redis, const char *cause) {
    wb_fail(&redis->trouble, WB_UNAVAILABLE, "cannot reach Redis at %s (%s)%s",
            redis->address.shown, cause, redis->embedded ? "" : ": start it, or correct redis.url");
}

/* hiredis is freeing the context by itself. */
static void on_lost(void *data) {
    struct redis *redis = data;
    if (!redis->context)
        return;
    note_unreachable(redis, redis->context->c.errstr);
    redis->context = NULL;
    go_down(redis);
}

void redis_drop(struct redis *redis, enum wb_code code, const char *format, ...) {
    redis->trouble.code = code;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(redis->trouble.message, sizeof redis->trouble.message, format, args);
    va_end(args);
    redisAsyncContext *context = redis->context;
    redis->context = NULL;
    go_down(redis);
    if (context)
        redisAsyncFree(context);
}

static uint64_t check_interval_ms(const struct redis *redis) {
    return MIN(redis->timeout_ms / 3 + 1, SECOND_MS);
}

void redis_came_up(struct redis *redis) {
    redis->connections++;
    if (redis->embedded)
        embedded_identify(redis->embedded, redis->context->c.fd);
    redis->up = true;
    redis->failures = 0;
    if (redis->second && !redis->second->context && !redis->second->resolving)
        timer_set(redis->second->timer, 0);
    if (redis->changed) {
        log_info("Redis is up again");
        redis->changed(redis->data);
    }
}

bool redis_send(struct redis *redis, redisCallbackFn *on_reply, void *data,
                struct redis_words words) {
    if (redisAsyncCommandArgv(redis->context, on_reply, data, (int)words.count,
                              (const char **)words.values, words.sizes) != REDIS_OK)
        return false;
    if (redis->awaited++ == 0)
        redis->heard_at_ms = clock_steady_ms();
    return true;
}

struct redis *redis_heard(const redisAsyncContext *context, const redisReply *reply) {
    struct redis *redis = context->data;
    redis->awaited--;
    redis->heard_at_ms = clock_steady_ms();
    if (!reply)
        on_lost(redis);
    return redis;
}

/* A large transfer can take longer than the timeout. */
static void on_progress(void *data) {
    struct redis *redis = data;
    redis->heard_at_ms = clock_steady_ms();
}

static void take_context(struct redis *redis, redisAsyncContext *context) {
    if (!context || context->err) {
        note_unreachable(redis, context ? context->errstr : "out of memory");
        if (context)
            redisAsyncFree(context);
        go_down(redis);
        return;
    }
    (void)fcntl(context->c.fd, F_SETFD, FD_CLOEXEC);
    context->data = redis;
    redis->context = context;
    adapter_attach(redis->loop, context, on_progress, on_lost, redis);
    handshake_start(redis);
    timer_set(redis->timer, check_interval_ms(redis));
}

/* A name may have several addresses, of which Redis listens on one. Attempts take them in turn. */
static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses) {
    struct redis *redis = CONTAINER_OF(lookup, struct redis, lookup);
    redis->resolving = false;
    redis->address_count = 0;
    for (const struct addrinfo *each = addresses; status == 0 && each; each = each->ai_next)
        redis->address_count++;
    if (redis->address_count == 0) {
        note_unreachable(redis, uv_strerror(status));
        go_down(redis);
    } else if (!redis->closing) {
        const struct addrinfo *chosen = addresses;
        for (unsigned skip = redis->failures % redis->address_count; skip > 0; skip--)
            chosen = chosen->ai_next;
        char host[INET6_ADDRSTRLEN] = "";
        (void)uv_ip_name(chosen->ai_addr, host, sizeof host);
        take_context(redis, redisAsyncConnect(host, (int)strtol(redis->address.port, NULL, 10)));
    }
    uv_freeaddrinfo(addresses);
}

static void connect_now(struct redis *redis) {
    const struct redis_address *address = &redis->address;
    if (redis->embedded && embedded_ensure(redis->embedded, &redis->trouble) < 0) {
        go_down(redis);
    } else if (address->path) {
        take_context(redis, redisAsyncConnectUnix(address->path));
    } else {
        struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
        redis->resolving = true;
        int status =
            uv_getaddrinfo(redis->loop, &redis->lookup, on_resolved, address->host, NULL, &hints);
        if (status < 0)
            on_resolved(&redis->lookup, status, NULL);
    }
}

static void on_pong(redisAsyncContext *context, void *reply, void *unused) {
    (void)unused;
    (void)redis_heard(context, reply);
}

static void on_timer(void *data) {
    struct redis *redis = data;
    if (!redis->context) {
        connect_now(redis);
    } else if (redis->awaited && clock_steady_ms() - redis->heard_at_ms >= redis->timeout_ms) {
        redis_drop(redis, WB_UNAVAILABLE,
                   "Redis at %s has not answered for %s: check it, or correct redis.url",
                   redis->address.shown, unit_format(WB_UNIT_MS, redis->timeout_ms).text);
    } else {
        compaction_consider(redis);
        if (!redis->awaited)
            (void)redis_send(
                redis, on_pong, NULL,
                (struct redis_words){ .values = (const char *[]){ "PING" }, .count = 1 });
        timer_set(redis->timer, check_interval_ms(redis));
    }
}

/* At start-up, trouble is final unless Redis is known to be on its way. */
static bool is_worth_waiting(const struct redis *redis) {
    if (redis->failures == 0 || redis->trouble.code == WB_THROTTLED)
        return true;
    return redis->trouble.code == WB_UNAVAILABLE &&
           (redis->embedded || redis->failures < redis->address_count);
}

static int locate(struct redis *redis, const struct config *config, struct wb_error *err) {
    if (config->redis.url)
        return redis_address_parse(&redis->address, config->redis.url, err);
    redis->embedded = embedded_new(config->state_dir, &config->redis, err);
    if (!redis->embedded)
        return -1;
    redis->address.path = xstrdup(embedded_socket(redis->embedded));
    redis->address.shown = xasprintf("%s/redis/redis.sock", config->state_dir);
    return 0;
}

static struct redis *redis_new(uv_loop_t *loop, uint64_t timeout_ms) {
    struct redis *redis = NEW(struct redis);
    redis->loop = loop;
    redis->timeout_ms = timeout_ms;
    redis->timer = timer_new(loop, on_timer, redis);
    return redis;
}

static int connect_and_wait(struct redis *redis, struct wb_error *err) {
    uint64_t deadline = clock_steady_ms() + LOADING_PATIENCE_MS;
    connect_now(redis);
    while (!redis->up && is_worth_waiting(redis) && clock_steady_ms() < deadline)
        (void)uv_run(redis->loop, UV_RUN_ONCE);
    if (redis->up)
        return 0;
    *err = redis->trouble;
    return -1;
}

struct redis *redis_open(uv_loop_t *loop, const struct config *config, void (*changed)(void *data),
                         void *data, struct wb_error *err) {
    struct redis *redis = redis_new(loop, config->redis.timeout_ms);
    if (locate(redis, config, err) < 0 || connect_and_wait(redis, err) < 0) {
        redis_close(redis);
        return NULL;
    }
    redis->max_events = config->audit_max_events;
    redis->changed = changed;
    redis->data = data;
    return redis;
}

struct redis *redis_open_second(struct redis *first, struct wb_error *err) {
    struct redis *redis = redis_new(first->loop, first->timeout_ms);
    redis->first = first;
    redis->address = first->address;
    redis->warned = true; /* that is for the first to do */
    if (connect_and_wait(redis, err) < 0) {
        redis_close(redis);
        return NULL;
    }
    first->second = redis;
    return redis;
}

void redis_close(struct redis *redis) {
    while (redis->calls > 0)
        (void)uv_run(redis->loop, UV_RUN_ONCE);
    redis->closing = true;
    if (redis->first)
        redis->first->second = NULL;
    redis_drop(redis, WB_UNAVAILABLE, "the daemon is stopping");
    timer_free(redis->timer);
    while (redis->resolving)
        (void)uv_run(redis->loop, UV_RUN_ONCE);
    embedded_free(redis->embedded);
    if (!redis->first)
        redis_address_done(&redis->address);
    free(redis);
}

bool redis_is_up(const struct redis *redis) {
    return redis->up;
}

uint64_t redis_connections(const struct redis *redis) {
    return redis->connections;
}
