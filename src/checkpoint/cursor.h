/* cursor.h: a place in a stored tree. It keeps one node of each level, and reads only those that it
 * enters. An item lasts until the cursor enters another node of that level. */
#pragma once

#include "checkpoint/depot.h"

/* Set the first field, perhaps the second, and zero the rest. */
struct cursor {
    struct depot *depot;
    bool reads_ahead; /* fetches a leaf together with those after it */
    unsigned level;   /* of the item that it stands at; `height` at the end */
    unsigned height;
    struct node nodes[NODE_MAX_LEVELS];
    size_t places[NODE_MAX_LEVELS];
    struct parcel leaves;
};

/* `root` is in hex, or "" for the empty tree. */
int cursor_open(struct cursor *cursor, const char *root, struct wb_error *err);
void cursor_done(struct cursor *cursor);

/* The item that it stands at, of any level, or NULL at the end. */
const struct item *cursor_peek(const struct cursor *cursor);
/* Whether nothing follows that item. */
bool cursor_is_at_last(const struct cursor *cursor);
/* Steps past that item, with all beneath it. */
void cursor_skip(struct cursor *cursor);
/* Enters that item, which is a child. */
int cursor_descend(struct cursor *cursor, struct wb_error *err);

/* Moves, in either direction, to the first item of a leaf that is not below `key`. */
int cursor_seek(struct cursor *cursor, struct key key, struct wb_error *err);
/* Returns 1 with the next item of a leaf and steps past it, 0 if it is not below `end`, or -1. */
int cursor_next(struct cursor *cursor, struct key end, const struct item **item,
                struct wb_error *err);
/* Returns 1 with the entry of `path`, 0 if there is none, or -1. */
int cursor_find(struct cursor *cursor, const char *path, const struct item **item,
                struct wb_error *err);
