/* cursor.h: a walk through the index, in the order of a stream, that can pause at any node. */
#pragma once

#include <limits.h>

#include "volume/index.h"
#include "wire/entry.h"

#define CURSOR_PATH_SIZE (ENTRY_MAX_PATH + 1 + NAME_MAX + 1) /* one name too many fits */

struct cursor {
    bool (*wanted)(const struct node *node); /* any other is passed over, with all beneath it */
    struct node *node;
    bool leaving; /* a folder is met a second time, after its children */
    size_t length;
    char path[CURSOR_PATH_SIZE];
};

void cursor_start(struct cursor *cursor, bool (*wanted)(const struct node *node));
/* Returns false at the end. */
bool cursor_next(struct cursor *cursor);

/* Returns the node's path, which lies somewhere in `room`. */
const char *cursor_path_of(const struct node *node, char room[CURSOR_PATH_SIZE]);
