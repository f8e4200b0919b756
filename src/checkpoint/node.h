/* node.h: a tree is one sorted sequence of items, cut into nodes. A leaf, of level 0, holds entries
 * and the extents of large files. A node above it holds one item for each child. */
#pragma once

#include "checkpoint/object.h"
#include "wire/entry.h"

#define NODE_MAX_LEVELS 32
#define NODE_MAX_PACKED ((size_t)32 * 1024) /* a file up to this size lies in its leaf's pack */

struct key {
    const char *path;
    uint64_t part; /* 0 for an entry; for an extent, one more than its offset in the file */
};

/* Bytes of an object. */
struct object_slice {
    struct object_id id;
    size_t object_size, from, size;
};

struct totals {
    uint64_t files, bytes;
};

struct item {
    struct key key;            /* for a child, its last one */
    struct entry entry;        /* only for an entry */
    struct object_slice slice; /* the contents of a packed file, an extent or a child; or empty */
    struct totals totals;      /* only for a child */
};

/* A zeroed one is empty. The items point into the body. */
struct node {
    struct object_id id;
    unsigned level;
    struct buffer body;
    struct item *items;
    size_t count;
};

int key_compare(struct key a, struct key b);
/* The lowest key after `path` and all beneath it. It points into `room`. */
struct key key_beyond(char room[ENTRY_MAX_PATH + 2], const char *path);
/* Whether `path` is `folder` or lies beneath it. */
bool path_is_within(const char *path, const char *folder);
/* Which of entry_volume_roots holds `path`, or NULL. */
const struct entry *volume_root_of(const char *path);

bool entry_is_packed(const struct entry *entry);

/* A node's body is its items. That of a leaf ends with the id of its pack, or with zeros. */
void item_encode(struct buffer *body, unsigned level, const struct item *item);
/* Makes the items of a node whose other fields are set. */
int node_decode(struct node *node, struct wb_error *err);
void node_done(struct node *node);
/* The place of the first item that is not below `key`, which may be `count`. */
size_t node_search(const struct node *node, struct key key);
