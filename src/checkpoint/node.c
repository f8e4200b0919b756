#include "checkpoint/node.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "wire/frame.h"

int key_compare(struct key a, struct key b) {
    int order = entry_path_compare(a.path, b.path);
    return order ? order : (a.part > b.part) - (a.part < b.part);
}

struct key key_beyond(char room[ENTRY_MAX_PATH + 2], const char *path) {
    (void)snprintf(room, ENTRY_MAX_PATH + 2, "%s\1",
                   path); /* the byte that ranks next to a slash */
    return (struct key){ .path = room };
}

bool path_is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

const struct entry *volume_root_of(const char *path) {
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++)
        if (path_is_within(path, entry_volume_roots[i].path))
            return &entry_volume_roots[i];
    return NULL;
}

bool entry_is_packed(const struct entry *entry) {
    return entry->type == ENTRY_FILE && entry->size <= NODE_MAX_PACKED;
}

static void encode_entry(struct buffer *body, const struct entry *entry) {
    put_number(body, entry->type, 1);
    put_number(body, entry->mode, 2);
    put_number(body, (uint64_t)entry->mtime_ns, 8);
    put_number(body, entry->size, 8);
    put_string(body, entry->target);
    put_number(body, entry->xattrs_size, 4);
    buffer_append(body, entry->xattrs, entry->xattrs_size);
}

void item_encode(struct buffer *body, unsigned level, const struct item *item) {
    put_string(body, item->key.path);
    put_number(body, item->key.part, 8);
    if (level == 0 && item->key.part == 0) {
        encode_entry(body, &item->entry);
        return;
    }
    buffer_append(body, &item->slice.id, sizeof item->slice.id);
    put_number(body, item->slice.size, 4);
    if (level > 0) {
        put_number(body, item->totals.files, 8);
        put_number(body, item->totals.bytes, 8);
    }
}

/* NULL if there are not that many. */
static const char *get_bytes(struct reader *in, size_t size) {
    if (size > in->left) {
        *in = (struct reader){ .failed = true };
        return NULL;
    }
    in->at += size;
    in->left -= size;
    return in->at - size;
}

static void decode_entry(struct reader *in, struct entry *entry) {
    entry->type = get_choice(in, ENTRY_FIFO);
    entry->mode = (mode_t)get_number(in, 2);
    entry->mtime_ns = (int64_t)get_number(in, 8);
    entry->size = get_number(in, 8);
    entry->target = get_string(in);
    entry->xattrs_size = get_number(in, 4);
    entry->xattrs = get_bytes(in, entry->xattrs_size);
}

static struct item decode_item(struct reader *in, unsigned level) {
    struct item item = { 0 };
    item.entry.path = item.key.path = get_string(in);
    item.key.part = get_number(in, 8);
    if (level == 0 && item.key.part == 0) {
        decode_entry(in, &item.entry);
        return item;
    }
    const char *id = get_bytes(in, sizeof item.slice.id);
    if (id)
        memcpy(&item.slice.id, id, sizeof item.slice.id);
    item.slice.object_size = item.slice.size = get_number(in, 4);
    if (level > 0) {
        item.totals.files = get_number(in, 8);
        item.totals.bytes = get_number(in, 8);
    }
    return item;
}

static bool is_packed(const struct item *item) {
    return item->key.part == 0 && entry_is_packed(&item->entry);
}

/* Packed files follow one another in the order of their entries. */
static void locate_packed(struct node *leaf) {
    struct object_slice slice = { 0 };
    memcpy(&slice.id, leaf->body.data + leaf->body.size - sizeof slice.id, sizeof slice.id);
    for (size_t i = 0; i < leaf->count; i++)
        slice.object_size += is_packed(&leaf->items[i]) ? leaf->items[i].entry.size : 0;
    for (size_t i = 0; i < leaf->count; i++) {
        if (!is_packed(&leaf->items[i]))
            continue;
        slice.from += slice.size;
        slice.size = leaf->items[i].entry.size;
        leaf->items[i].slice = slice;
    }
}

int node_decode(struct node *node, struct wb_error *err) {
    size_t tail = node->level == 0 ? sizeof(struct object_id) : 0, capacity = 0;
    struct reader in = { .at = node->body.data, .left = node->body.size };
    for (node->count = 0; in.left > tail; node->count++) {
        if (node->count == capacity) {
            capacity = 2 * capacity + 32;
            node->items = xrealloc(node->items, capacity * sizeof *node->items);
        }
        node->items[node->count] = decode_item(&in, node->level);
    }
    if (in.failed || in.left != tail || node->count == 0 || node->level >= NODE_MAX_LEVELS)
        return object_lost(err, object_hex(&node->id).text, "damaged");
    if (node->level == 0)
        locate_packed(node);
    return 0;
}

void node_done(struct node *node) {
    buffer_done(&node->body);
    free(node->items);
    *node = (struct node){ 0 };
}

size_t node_search(const struct node *node, struct key key) {
    size_t low = 0, high = node->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(node->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
