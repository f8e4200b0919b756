/* tape.h: libarchive, with flows at its ends and errors that keep their cause. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "image/flow.h"

enum tape_kind {
    TAPE_TAR,
    TAPE_PACKED_TAR, /* plain, gzip or zstd */
    TAPE_PACKED,     /* the same, around any bytes, which are its one entry */
};

struct tape {
    struct flow contents; /* of the current entry, with zeros for its holes; not to be closed */

    struct archive *archive; /* private from here */
    struct flow *input;
    uint64_t header_budget;
    struct wb_error failure; /* of the input */
    char *piece;
};

/* Borrows `input`. A tape must not move, and needs `tape_done` even if this fails. */
int tape_open(struct tape *tape, enum tape_kind kind, struct flow *input, struct wb_error *err);
void tape_done(struct tape *tape);
#define AUTO_TAPE __attribute__((cleanup(tape_done)))

/* These return 1, 0 at the end, or -1. The gaps between blocks are holes. */
int tape_next(struct tape *tape, struct archive_entry **entry, struct wb_error *err);
int tape_block(struct tape *tape, const void **bytes, size_t *size, off_t *offset,
               struct wb_error *err);

/* Writes a tar into `out`, with no delay and with names as bytes. It must not move. */
struct recorder {
    struct archive *archive;
    struct buffer out;
    bool stopped; /* private */
};

void recorder_init(struct recorder *recorder);
/* Does not pad an entry that is unfinished, however large. */
void recorder_done(struct recorder *recorder);
#define AUTO_RECORDER __attribute__((cleanup(recorder_done)))
