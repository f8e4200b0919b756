/* output.h: writes items out, fetching their contents a batch at a time. It blocks. */
#pragma once

#include "checkpoint/depot.h"

/* Items that wait for their contents. */
struct output_batch {
    struct buffer steps, names;
    struct parcel parcel;
};

/* Set the first three fields and zero the rest. */
struct output {
    struct depot *depot;
    struct entry_writer writer;
    bool raw;                       /* the bytes of one file, not an entry stream */
    uint64_t offset, size;          /* in that file */
    struct output_batch batches[2]; /* one is fetched while the other is written */
    unsigned filling;
};

void output_done(struct output *output);

int output_entry(struct output *output, const struct entry *entry, struct wb_error *err);
/* Whatever contents an item has. They belong to the entry before. */
int output_contents(struct output *output, const struct item *item, struct wb_error *err);
int output_finish(struct output *output, struct wb_error *err);
