/* relay.h: lets threads call Redis, through the loop and a connection of its own.
 *
 * Few large calls are in flight at once, and small ones pass them. So a caller that needs an order
 * waits for one answer before it sends the next call. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "store/redis.h"

struct relay;

/* One call. A zeroed one is ready to be filled. */
struct exchange {
    enum script script;
    size_t expected_bytes; /* at most, of a large answer */
    struct buffer words;   /* one after another */
    struct buffer *values; /* the answer; the caller may take them */
    size_t count;

    /* Private. */
    struct buffer ends; /* of the words, each a size_t */
    struct relay *relay;
    bool pending;
    size_t weight;
    uv_sem_t answered;
    struct wb_error error;
    struct exchange *prev, *next;
};

/* On the loop, which these may run. No exchange is pending at the close. */
struct relay *relay_open(uv_loop_t *loop, struct redis *first, struct wb_error *err);
void relay_close(struct relay *relay);
/* For what the loop itself has to say. */
struct redis *relay_connection(const struct relay *relay);

/* The rest is for other threads. */

void exchange_add(struct exchange *exchange, const char *text);
/* Makes a word of what has been appended to `words` since the last one. */
void exchange_end_word(struct exchange *exchange);
void exchange_send(struct exchange *exchange, struct relay *relay);
/* Fails with WB_STORE_FULL or WB_UNAVAILABLE, as it does for fewer than `least` values. */
int exchange_wait(struct exchange *exchange, size_t least, struct wb_error *err);
/* Waits if it is pending, and leaves it zeroed. */
void exchange_done(struct exchange *exchange);
#define AUTO_EXCHANGE __attribute__((cleanup(exchange_done)))
