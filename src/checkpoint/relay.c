#include "checkpoint/relay.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "loop/timer.h"

#define SMALL_BYTES (128 * KIB)
#define MAX_BYTES_IN_FLIGHT MIB /* a large call waits while there are more */
#define RECONNECT_PATIENCE_MS SECOND_MS
#define RECONNECT_POLL_MS 2

struct relay {
    struct redis *first, *redis;
    uv_async_t wake;
    struct timer *timer;
    struct exchange *queue;
    size_t bytes_in_flight;
    uint64_t waiting_since_ms; /* for the connection, or 0 */

    uv_mutex_t lock;
    struct exchange *inbox; /* under the lock */
};

static void pump(void *data);

static void on_answer(void *data, const struct redis_reply *reply) {
    struct exchange *exchange = data;
    struct relay *relay = exchange->relay;
    exchange->error = reply->error;
    exchange->count = reply->count;
    exchange->values = xcalloc(reply->count, sizeof *exchange->values);
    for (size_t i = 0; i < reply->count; i++)
        buffer_append(&exchange->values[i], reply->values[i], reply->sizes[i]);
    relay->bytes_in_flight -= exchange->weight;
    uv_sem_post(&exchange->answered);
    if (relay->queue)
        (void)uv_async_send(&relay->wake);
}

static void pass_on(struct relay *relay, struct exchange *exchange) {
    const size_t *ends = (const void *)exchange->ends.data;
    size_t count = exchange->ends.size / sizeof *ends;
    AUTO_FREE const char **values = xcalloc(count, sizeof *values);
    AUTO_FREE size_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t i = 0, from = 0; i < count; from = ends[i++]) {
        values[i] = exchange->words.data + from;
        sizes[i] = ends[i] - from;
    }
    relay->bytes_in_flight += exchange->weight;
    redis_run_bulk(relay->redis, exchange->script, (struct redis_words){ values, sizes, count },
                   on_answer, exchange);
    buffer_done(&exchange->words);
}

/* Whoever has seen Redis come back on the first connection expects this one to work too. */
static bool should_wait_for_connection(struct relay *relay) {
    if (redis_is_up(relay->redis) || !redis_is_up(relay->first)) {
        relay->waiting_since_ms = 0;
        return false;
    }
    if (!relay->waiting_since_ms)
        relay->waiting_since_ms = clock_steady_ms();
    if (clock_steady_ms() - relay->waiting_since_ms < RECONNECT_PATIENCE_MS)
        return true;
    relay->waiting_since_ms = 0;
    return false;
}

static void pump(void *data) {
    struct relay *relay = data;
    if (should_wait_for_connection(relay)) {
        timer_set(relay->timer, RECONNECT_POLL_MS);
        return;
    }
    struct exchange *exchange, *next;
    DL_FOREACH_SAFE(relay->queue, exchange, next) {
        if (exchange->weight <= SMALL_BYTES || relay->bytes_in_flight <= MAX_BYTES_IN_FLIGHT) {
            DL_DELETE(relay->queue, exchange);
            pass_on(relay, exchange);
        }
    }
}

static void on_wake(uv_async_t *wake) {
    struct relay *relay = CONTAINER_OF(wake, struct relay, wake);
    uv_mutex_lock(&relay->lock);
    DL_CONCAT(relay->queue, relay->inbox);
    relay->inbox = NULL;
    uv_mutex_unlock(&relay->lock);
    pump(relay);
}

struct relay *relay_open(uv_loop_t *loop, struct redis *first, struct wb_error *err) {
    struct redis *redis = redis_open_second(first, err);
    if (!redis)
        return NULL;
    struct relay *relay = NEW(struct relay);
    relay->first = first;
    relay->redis = redis;
    relay->timer = timer_new(loop, pump, relay);
    (void)uv_mutex_init(&relay->lock);
    (void)uv_async_init(loop, &relay->wake, on_wake);
    return relay;
}

static void on_closed(uv_handle_t *wake) {
    struct relay *relay = CONTAINER_OF(wake, struct relay, wake);
    uv_mutex_destroy(&relay->lock);
    free(relay);
}

void relay_close(struct relay *relay) {
    timer_free(relay->timer);
    struct redis *redis = relay->redis;
    uv_close((uv_handle_t *)&relay->wake, on_closed);
    redis_close(redis);
}

struct redis *relay_connection(const struct relay *relay) {
    return relay->redis;
}

void exchange_end_word(struct exchange *exchange) {
    buffer_append(&exchange->ends, &exchange->words.size, sizeof exchange->words.size);
}

void exchange_add(struct exchange *exchange, const char *text) {
    buffer_puts(&exchange->words, text);
    exchange_end_word(exchange);
}

void exchange_send(struct exchange *exchange, struct relay *relay) {
    exchange->relay = relay;
    exchange->pending = true;
    exchange->weight = exchange->words.size + exchange->expected_bytes;
    (void)uv_sem_init(&exchange->answered, 0);
    uv_mutex_lock(&relay->lock);
    DL_APPEND(relay->inbox, exchange);
    uv_mutex_unlock(&relay->lock);
    (void)uv_async_send(&relay->wake);
}

static void settle(struct exchange *exchange) {
    if (!exchange->pending)
        return;
    uv_sem_wait(&exchange->answered);
    uv_sem_destroy(&exchange->answered);
    exchange->pending = false;
}

int exchange_wait(struct exchange *exchange, size_t least, struct wb_error *err) {
    settle(exchange);
    const struct wb_error *error = &exchange->error;
    if (error->code == WB_STORE_FULL)
        return wb_fail(err, WB_STORE_FULL,
                       "Redis is at its memory limit: raise its maxmemory, or delete sessions");
    /* Whatever a lost call may have stored is collected, so to the caller nothing was done. */
    if (error->code != WB_OK)
        return wb_fail(err, WB_UNAVAILABLE, "%s", error->message);
    return exchange->count < least ? wb_fail(err, WB_UNAVAILABLE, "Redis gave a short answer") : 0;
}

void exchange_done(struct exchange *exchange) {
    settle(exchange);
    for (size_t i = 0; i < exchange->count; i++)
        buffer_done(&exchange->values[i]);
    free(exchange->values);
    buffer_done(&exchange->words);
    buffer_done(&exchange->ends);
    *exchange = (struct exchange){ 0 };
}
