/* parts.h: takes the files out of an upload, as it arrives: one bare one, or those of a
 * multipart/form-data body, either perhaps in gzip. It does no I/O, and holds a bounded amount. */
#pragma once

#include <stdbool.h>
#include <zlib.h>

#include <warmbox/error.h>

#include "base/buffer.h"

enum part_step {
    PART_BAD = -1,
    PART_MORE,  /* input is needed */
    PART_BEGIN, /* a file, whose `name` is set if it has one */
    PART_DATA,  /* `data` holds more of it, until the next call */
    PART_END,
    PARTS_END,
};

/* It must not move. */
struct parts {
    struct buffer input; /* the caller appends to it, and then sets `input_ended` */
    bool input_ended;
    char *name;
    struct buffer data;

    /* Private. */
    enum { AT_START, SKIPPING, AT_BOUNDARY, IN_FILE, AT_END } stage;
    char *delimiter; /* NULL for a bare file */
    bool inflates, inflated_all;
    z_stream inflater;
    struct buffer plain;
    size_t skipped;
};

/* The two headers may be NULL. Whatever the outcome, parts_done follows. */
int parts_init(struct parts *parts, const char *content_type, const char *content_encoding,
               struct wb_error *err);
void parts_done(struct parts *parts); /* accepts a zeroed one */
/* Never again after PART_BAD or PARTS_END. */
enum part_step parts_read(struct parts *parts, struct wb_error *err);
