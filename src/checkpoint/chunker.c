#include "checkpoint/chunker.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

/* These are part of the format: other values give other roots. */
#define MIN_CHUNK (32 * KIB)
#define MAX_CHUNK (128 * KIB)
#define CUT_BITS 15  /* a cut follows the least size after 32 KiB on average */
#define HASH_SPAN 64 /* each step shifts the hash by a bit, so it forgets older bytes */

static uint64_t gear[256];

static void fill_gear(void) {
    for (size_t byte = 0; byte < COUNT_OF(gear); byte++)
        gear[byte] = object_draw("gear", byte);
}

static size_t find_cut(const unsigned char *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, fill_gear);
    if (size <= MIN_CHUNK)
        return size;
    uint64_t hash = 0;
    size_t at = MIN_CHUNK - HASH_SPAN;
    while (at < MIN_CHUNK)
        hash = (hash << 1) + gear[bytes[at++]];
    while (at < size && hash >> (64 - CUT_BITS) != 0)
        hash = (hash << 1) + gear[bytes[at++]];
    return at;
}

void chunker_done(struct chunker *chunker) {
    buffer_done(&chunker->window);
}

static void advance(struct chunker *chunker, size_t size) {
    buffer_consume(&chunker->window, size);
    chunker->offset += size;
}

static void skip_zeros(struct chunker *chunker) {
    const struct buffer *window = &chunker->window;
    size_t zeros = 0;
    while (zeros < window->size && window->data[zeros] == 0)
        zeros++;
    advance(chunker, zeros);
}

/* The window does not begin with a zero. */
static int cut_one(struct chunker *chunker, struct wb_error *err) {
    const char *bytes = chunker->window.data;
    size_t cut = find_cut((const unsigned char *)bytes, MIN(chunker->window.size, MAX_CHUNK));
    struct item extent = { .key = { chunker->path, chunker->offset + 1 }, .slice.size = cut };
    while (bytes[extent.slice.size - 1] == 0)
        extent.slice.size--;
    if (upload_add(chunker->builder->upload, OBJECT_CONTENTS, bytes, extent.slice.size, "",
                   &extent.slice.id, err) < 0)
        return -1;
    advance(chunker, cut);
    return builder_add(chunker->builder, 0, &extent, err);
}

/* Cuts for as long as the window has `least` bytes. */
static int cut_down(struct chunker *chunker, size_t least, struct wb_error *err) {
    for (skip_zeros(chunker); chunker->window.size >= least; skip_zeros(chunker))
        if (cut_one(chunker, err) < 0)
            return -1;
    return 0;
}

int chunker_finish(struct chunker *chunker, struct wb_error *err) {
    return cut_down(chunker, 1, err);
}

int chunker_add(struct chunker *chunker, struct entry_piece piece, struct wb_error *err) {
    struct buffer *window = &chunker->window;
    uint64_t hole = piece.offset - (chunker->offset + window->size);
    if (hole >= MAX_CHUNK) { /* no extent can span it */
        if (chunker_finish(chunker, err) < 0)
            return -1;
        chunker->offset = piece.offset;
    } else if (hole > 0) {
        memset(buffer_reserve(window, hole), 0, hole);
        buffer_commit(window, hole);
    }
    buffer_append(window, piece.bytes, piece.size);
    return cut_down(chunker, MAX_CHUNK, err);
}
