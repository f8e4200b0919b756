/* depot.h: a tenant's objects in Redis, as the thread of one save or read sees them. It blocks. */
#pragma once

#include "checkpoint/cache.h"
#include "checkpoint/collector.h"
#include "checkpoint/compressors.h"
#include "checkpoint/relay.h"

/* What all those threads share. */
struct commons {
    struct relay *relay;
    struct cache *cache;
    struct compressors *compressors;
    struct gauge gauge;
    atomic_uint busy; /* threads */
};

/* Set the first five fields and zero the rest. */
struct depot {
    struct commons *commons;
    const char *tenant;
    struct hold *hold;
    /* A save finds nodes in the cache. A read does not, so that it notices what Redis has lost. */
    bool cached;
    uint64_t quota_bytes; /* for a save */
    ZSTD_DCtx *decompressor;
    struct object_id contents_id;
    struct buffer contents; /* the object of contents that was last opened */
    size_t moved_bytes;
};

/* Objects that are fetched in one round trip. A zeroed one is empty. */
struct parcel {
    struct buffer ids;
    size_t count, bytes;
    struct exchange exchange;
};

void depot_done(struct depot *depot);
#define AUTO_DEPOT __attribute__((cleanup(depot_done)))

/* How much to move at once. It shrinks as threads multiply, which bounds their memory. */
size_t depot_batch_bytes(const struct depot *depot);
/* Counts bytes moved. A thread that moves many gives way to the loop and to short transfers. */
void depot_note_moved(struct depot *depot, size_t bytes);

/* Begins a call of a script that holds objects, with the words that they all take. */
void depot_begin_call(const struct depot *depot, struct exchange *exchange, enum script script);
/* Waits for such a call, which fails if the hold has lapsed. Two values follow at least. */
int depot_await_call(struct exchange *exchange, struct wb_error *err);
/* Holds those of the objects that exist. `marks` gets a '1' for each of them, else a '0'. */
int depot_hold(struct depot *depot, const char *hexes, struct buffer *marks, struct wb_error *err);

/* Does nothing if the object is in it already. */
void parcel_add(struct parcel *parcel, const struct object_slice *slice);
bool parcel_has(const struct parcel *parcel, const struct object_id *id);
void parcel_done(struct parcel *parcel);
#define AUTO_PARCEL __attribute__((cleanup(parcel_done)))
/* Asks for a parcel, and does not wait. It must not move until it is done with. */
void depot_order(struct depot *depot, struct parcel *parcel);

/* These take an object from an ordered parcel, or else fetch it by itself, and verify it. */

/* Fills an empty node. */
int depot_node(struct depot *depot, struct parcel *parcel, const struct object_id *id,
               struct node *node, struct wb_error *err);
/* The bytes last until the next call. NULL on failure. */
const char *depot_contents(struct depot *depot, struct parcel *parcel,
                           const struct object_slice *slice, struct wb_error *err);
