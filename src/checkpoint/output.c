#include "checkpoint/output.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "wire/frame.h"

#define BLOCK_SIZE ((size_t)4096) /* the least hole that a file system keeps */
#define MAX_OBJECTS 256           /* of a batch */

/* An entry, whose strings are in the batch's names, or else contents. */
struct step {
    struct entry entry;
    size_t names_at;
    struct object_slice slice;
    uint64_t offset;
};

static const char zeros[ENTRY_MAX_PIECE];

static void batch_done(struct output_batch *batch) {
    buffer_done(&batch->steps);
    buffer_done(&batch->names);
    parcel_done(&batch->parcel);
}

void output_done(struct output *output) {
    entry_writer_done(&output->writer);
    for (size_t i = 0; i < COUNT_OF(output->batches); i++)
        batch_done(&output->batches[i]);
}

static int write_raw(struct output *output, const char *bytes, size_t size, struct wb_error *err) {
    output->offset += size;
    return output->writer.write(output->writer.sink, bytes, size, err);
}

static int write_zeros_until(struct output *output, uint64_t offset, struct wb_error *err) {
    while (output->offset < offset)
        if (write_raw(output, zeros, MIN(sizeof zeros, offset - output->offset), err) < 0)
            return -1;
    return 0;
}

/* Leaves out blocks of zeros, so that a file never takes more of a disk than it did. */
static int write_sparse(struct output *output, struct entry_piece piece, struct wb_error *err) {
    struct entry_piece run = { .offset = piece.offset, .bytes = piece.bytes };
    for (size_t at = 0, size; at < piece.size; at += size) {
        size = MIN(piece.size - at, BLOCK_SIZE - (piece.offset + at) % BLOCK_SIZE);
        if (memcmp(piece.bytes + at, zeros, size) != 0) {
            run.size += size;
            continue;
        }
        if (entry_write_piece(&output->writer, run, err) < 0)
            return -1;
        run = (struct entry_piece){ .offset = piece.offset + at + size,
                                    .bytes = piece.bytes + at + size };
    }
    return entry_write_piece(&output->writer, run, err);
}

static int write_contents(struct output *output, struct parcel *parcel, const struct step *step,
                          struct wb_error *err) {
    struct entry_piece piece = { .offset = step->offset, .size = step->slice.size };
    piece.bytes = depot_contents(output->depot, parcel, &step->slice, err);
    if (!piece.bytes)
        return -1;
    if (!output->raw)
        return write_sparse(output, piece, err);
    return write_zeros_until(output, piece.offset, err) < 0
               ? -1
               : write_raw(output, piece.bytes, piece.size, err);
}

static int write_entry(struct output *output, const char *names, struct entry entry,
                       struct wb_error *err) {
    entry.path = names;
    entry.target = strchr(entry.path, '\0') + 1;
    entry.xattrs = strchr(entry.target, '\0') + 1;
    output->size = entry.size;
    return output->raw ? 0 : entry_write(&output->writer, &entry, err);
}

static int write_batch(struct output *output, struct output_batch *batch, struct wb_error *err) {
    const struct step *steps = (const void *)batch->steps.data;
    for (size_t i = 0; i < batch->steps.size / sizeof *steps; i++) {
        int result =
            steps[i].slice.size > 0
                ? write_contents(output, &batch->parcel, &steps[i], err)
                : write_entry(output, batch->names.data + steps[i].names_at, steps[i].entry, err);
        if (result < 0)
            return -1;
    }
    batch_done(batch);
    return 0;
}

/* Orders the batch that was being filled, and meanwhile writes the one before. */
static int rotate(struct output *output, struct wb_error *err) {
    depot_order(output->depot, &output->batches[output->filling].parcel);
    output->filling = !output->filling;
    return write_batch(output, &output->batches[output->filling], err);
}

static int add_step(struct output *output, const struct step *step, struct wb_error *err) {
    struct output_batch *batch = &output->batches[output->filling];
    buffer_append(&batch->steps, step, sizeof *step);
    size_t bytes = batch->steps.size + batch->names.size + batch->parcel.bytes;
    bool is_full = bytes >= depot_batch_bytes(output->depot) / COUNT_OF(output->batches) ||
                   batch->parcel.count >= MAX_OBJECTS;
    return is_full ? rotate(output, err) : 0;
}

int output_entry(struct output *output, const struct entry *entry, struct wb_error *err) {
    struct buffer *names = &output->batches[output->filling].names;
    struct step step = { .entry = *entry, .names_at = names->size };
    put_string(names, entry->path);
    put_string(names, entry->target);
    buffer_append(names, entry->xattrs, entry->xattrs_size);
    return add_step(output, &step, err);
}

int output_contents(struct output *output, const struct item *item, struct wb_error *err) {
    if (item->slice.size == 0)
        return 0;
    parcel_add(&output->batches[output->filling].parcel, &item->slice);
    struct step step = { .slice = item->slice, .offset = item->key.part ? item->key.part - 1 : 0 };
    return add_step(output, &step, err);
}

int output_finish(struct output *output, struct wb_error *err) {
    for (size_t i = 0; i < COUNT_OF(output->batches); i++)
        if (rotate(output, err) < 0)
            return -1;
    return output->raw ? write_zeros_until(output, output->size, err)
                       : entry_write_end(&output->writer, err);
}
