#include "volume/cursor.h"

#include <string.h>

void cursor_start(struct cursor *cursor, bool (*wanted)(const struct node *node)) {
    cursor->wanted = wanted;
    cursor->node = index_top;
    cursor->leaving = false;
    cursor->length = 0;
}

static bool enter_first_wanted(struct cursor *cursor, struct node *node) {
    while (node && !cursor->wanted(node))
        node = node->next;
    if (!node)
        return false;
    if (cursor->length > 0)
        cursor->path[cursor->length++] = '/';
    cursor->length = (size_t)(stpcpy(cursor->path + cursor->length, node->name) - cursor->path);
    cursor->node = node;
    cursor->leaving = false;
    return true;
}

bool cursor_next(struct cursor *cursor) {
    struct node *node = cursor->node;
    if (!cursor->leaving && node->children) {
        cursor->leaving = !enter_first_wanted(cursor, node->children);
        return cursor->node != index_top;
    }
    cursor->length -= strlen(node->name) + (node->parent != index_top);
    cursor->path[cursor->length] = '\0';
    if (!enter_first_wanted(cursor, node->next)) {
        cursor->node = node->parent;
        cursor->leaving = true;
    }
    return cursor->node != index_top;
}

const char *cursor_path_of(const struct node *node, char room[CURSOR_PATH_SIZE]) {
    char *start = room + CURSOR_PATH_SIZE;
    for (char after = '\0'; node != index_top; node = node->parent, after = '/') {
        size_t length = strlen(node->name);
        *--start = after;
        start = memcpy(start - length, node->name, length); /* NOLINT: `after` ends it */
    }
    return start;
}
