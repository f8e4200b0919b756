#include "checkpoint/cursor.h"

#include "base/units.h"

#define READ_AHEAD_BYTES (64 * KIB)

int cursor_open(struct cursor *cursor, const char *root, struct wb_error *err) {
    if (!*root)
        return 0;
    struct object_id id;
    struct node top = { 0 };
    if (object_parse(&id, root, err) < 0 || depot_node(cursor->depot, NULL, &id, &top, err) < 0) {
        node_done(&top);
        return -1;
    }
    cursor->nodes[top.level] = top;
    cursor->level = top.level;
    cursor->height = top.level + 1;
    return 0;
}

void cursor_done(struct cursor *cursor) {
    for (unsigned level = 0; level < cursor->height; level++)
        node_done(&cursor->nodes[level]);
    parcel_done(&cursor->leaves);
}

const struct item *cursor_peek(const struct cursor *cursor) {
    if (cursor->level == cursor->height)
        return NULL;
    return &cursor->nodes[cursor->level].items[cursor->places[cursor->level]];
}

bool cursor_is_at_last(const struct cursor *cursor) {
    for (unsigned level = cursor->level; level < cursor->height; level++)
        if (cursor->places[level] + 1 < cursor->nodes[level].count)
            return false;
    return true;
}

void cursor_skip(struct cursor *cursor) {
    while (cursor->level < cursor->height &&
           ++cursor->places[cursor->level] == cursor->nodes[cursor->level].count)
        cursor->level++;
}

static void order_leaves(struct cursor *cursor) {
    const struct node *parent = &cursor->nodes[1];
    struct parcel *leaves = &cursor->leaves;
    parcel_done(leaves);
    for (size_t at = cursor->places[1]; at < parent->count && leaves->bytes < READ_AHEAD_BYTES;
         at++)
        parcel_add(leaves, &parent->items[at].slice);
    depot_order(cursor->depot, leaves);
}

int cursor_descend(struct cursor *cursor, struct wb_error *err) {
    const struct object_id *id = &cursor_peek(cursor)->slice.id;
    unsigned level = cursor->level - 1;
    struct node *child = &cursor->nodes[level];
    if (!object_equal(&child->id, id)) {
        if (cursor->reads_ahead && level == 0 && !parcel_has(&cursor->leaves, id))
            order_leaves(cursor);
        node_done(child);
        if (depot_node(cursor->depot, &cursor->leaves, id, child, err) < 0)
            return -1;
        if (child->level != level)
            return object_lost(err, object_hex(id).text, "damaged");
    }
    cursor->level = level;
    cursor->places[level] = 0;
    return 0;
}

int cursor_seek(struct cursor *cursor, struct key key, struct wb_error *err) {
    if (cursor->height == 0)
        return 0;
    for (cursor->level = cursor->height - 1;;) {
        const struct node *node = &cursor->nodes[cursor->level];
        cursor->places[cursor->level] = node_search(node, key);
        if (cursor->places[cursor->level] == node->count) { /* only the top can end below it */
            cursor->level = cursor->height;
            return 0;
        }
        if (cursor->level == 0)
            return 0;
        if (cursor_descend(cursor, err) < 0)
            return -1;
    }
}

int cursor_next(struct cursor *cursor, struct key end, const struct item **item,
                struct wb_error *err) {
    while ((*item = cursor_peek(cursor)) && cursor->level > 0)
        if (cursor_descend(cursor, err) < 0)
            return -1;
    if (!*item || key_compare((*item)->key, end) >= 0)
        return 0;
    cursor_skip(cursor);
    return 1;
}

int cursor_find(struct cursor *cursor, const char *path, const struct item **item,
                struct wb_error *err) {
    if (cursor_seek(cursor, (struct key){ .path = path }, err) < 0)
        return -1;
    return cursor_next(cursor, (struct key){ .path = path, .part = 1 }, item, err);
}
