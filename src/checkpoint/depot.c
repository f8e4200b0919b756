#include "checkpoint/depot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

#define ALL_BATCHES_BYTES (4 * MIB)
#define MIN_BATCH_BYTES (128 * KIB)
#define MAX_BATCH_BYTES (512 * KIB)
#define HEAVY_BYTES (4 * MIB)
#define HEAVY_NICENESS 5

void depot_done(struct depot *depot) {
    (void)ZSTD_freeDCtx(depot->decompressor);
    buffer_done(&depot->contents);
}

size_t depot_batch_bytes(const struct depot *depot) {
    size_t share = ALL_BATCHES_BYTES / depot->commons->busy;
    return MIN(MAX(share, MIN_BATCH_BYTES), MAX_BATCH_BYTES);
}

void depot_note_moved(struct depot *depot, size_t bytes) {
    if (depot->moved_bytes < HEAVY_BYTES && depot->moved_bytes + bytes >= HEAVY_BYTES) {
        id_t thread = (id_t)gettid();
        (void)setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + HEAVY_NICENESS);
    }
    depot->moved_bytes += bytes;
}

void depot_begin_call(const struct depot *depot, struct exchange *exchange, enum script script) {
    exchange->script = script;
    exchange_add(exchange, depot->tenant);
    exchange_add(exchange, depot->hold->name);
    exchange_add(exchange, depot->hold->begun ? "begun" : "");
}

int depot_await_call(struct exchange *exchange, struct wb_error *err) {
    if (exchange_wait(exchange, 1, err) < 0)
        return -1;
    if (text_equal(buffer_text(&exchange->values[0]), "lapsed"))
        return wb_fail(err, WB_UNAVAILABLE,
                       "the hold on the checkpoint's objects has lapsed in Redis");
    return exchange_wait(exchange, 2, err);
}

int depot_hold(struct depot *depot, const char *hexes, struct buffer *marks, struct wb_error *err) {
    AUTO_EXCHANGE struct exchange exchange = { 0 };
    depot_begin_call(depot, &exchange, SCRIPT_HOLD);
    exchange_add(&exchange, hexes);
    exchange_send(&exchange, depot->commons->relay);
    if (depot_await_call(&exchange, err) < 0) {
        depot->hold->begun = true; /* for all we know */
        return -1;
    }
    *marks = buffer_take(&exchange.values[1]);
    if (strchr(buffer_text(marks), '1'))
        depot->hold->begun = true;
    return 0;
}

static const struct object_id *ids_of(const struct parcel *parcel) {
    return (const void *)parcel->ids.data;
}

/* Returns `count` if it is not there. */
static size_t parcel_find(const struct parcel *parcel, const struct object_id *id) {
    size_t at = 0;
    while (at < parcel->count && !object_equal(&ids_of(parcel)[at], id))
        at++;
    return at;
}

bool parcel_has(const struct parcel *parcel, const struct object_id *id) {
    return parcel_find(parcel, id) < parcel->count;
}

void parcel_add(struct parcel *parcel, const struct object_slice *slice) {
    if (parcel_has(parcel, &slice->id))
        return;
    buffer_append(&parcel->ids, &slice->id, sizeof slice->id);
    parcel->count++;
    parcel->bytes += slice->object_size;
}

void parcel_done(struct parcel *parcel) {
    exchange_done(&parcel->exchange);
    buffer_done(&parcel->ids);
    parcel->count = parcel->bytes = 0;
}

void depot_order(struct depot *depot, struct parcel *parcel) {
    if (parcel->count == 0)
        return;
    struct exchange *exchange = &parcel->exchange;
    exchange->script = SCRIPT_NONE;
    exchange->expected_bytes = parcel->bytes;
    exchange_add(exchange, "MGET");
    for (size_t i = 0; i < parcel->count; i++) {
        buffer_printf(&exchange->words, "wb:1:object:%s:%s", depot->tenant,
                      object_hex(&ids_of(parcel)[i]).text);
        exchange_end_word(exchange);
    }
    exchange_send(exchange, depot->commons->relay);
    depot_note_moved(depot, parcel->bytes);
}

/* Otherwise every later save of the same bytes would rely on the damaged object. */
static void distrust(const struct depot *depot, const struct object_id *id) {
    AUTO_EXCHANGE struct exchange exchange = { .script = SCRIPT_DISTRUST };
    exchange_add(&exchange, depot->tenant);
    exchange_add(&exchange, object_hex(id).text);
    exchange_send(&exchange, depot->commons->relay);
}

/* Returns the object's kind, or -1. */
static int open_object(struct depot *depot, struct parcel *parcel, const struct object_id *id,
                       struct buffer *body, struct wb_error *err) {
    AUTO_PARCEL struct parcel single = { 0 };
    if (!parcel || !parcel_has(parcel, id)) {
        parcel = &single;
        parcel_add(parcel, &(struct object_slice){ .id = *id });
        depot_order(depot, parcel);
    }
    if (exchange_wait(&parcel->exchange, parcel->count, err) < 0)
        return -1;
    if (!depot->decompressor && !(depot->decompressor = ZSTD_createDCtx()))
        abort(); /* out of memory: see base/memory.h */
    const struct buffer *stored = &parcel->exchange.values[parcel_find(parcel, id)];
    int kind = object_unseal(depot->decompressor, id, stored, body, err);
    if (kind < 0)
        distrust(depot, id);
    return kind;
}

int depot_node(struct depot *depot, struct parcel *parcel, const struct object_id *id,
               struct node *node, struct wb_error *err) {
    node->id = *id;
    if (depot->cached && cache_get(depot->commons->cache, node))
        return node_decode(node, err);
    int kind = open_object(depot, parcel, id, &node->body, err);
    if (kind < OBJECT_NODE)
        return kind < 0 ? -1 : object_lost(err, object_hex(id).text, "damaged");
    node->level = (unsigned)(kind - OBJECT_NODE);
    if (depot->cached)
        cache_put(depot->commons->cache, node);
    return node_decode(node, err);
}

const char *depot_contents(struct depot *depot, struct parcel *parcel,
                           const struct object_slice *slice, struct wb_error *err) {
    if (!object_equal(&depot->contents_id, &slice->id)) {
        depot->contents_id = (struct object_id){ 0 };
        if (open_object(depot, parcel, &slice->id, &depot->contents, err) < 0)
            return NULL;
        depot->contents_id = slice->id;
    }
    if (depot->contents.size == slice->object_size)
        return buffer_text(&depot->contents) + slice->from;
    (void)object_lost(err, object_hex(&slice->id).text, "damaged");
    return NULL;
}
