#include "checkpoint/builder.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"

/* These are part of the format: other values give other roots. */
#define ITEM_WEIGHT 512 /* in a leaf, besides its packed contents */
#define MIN_LEAF_WEIGHT (16 * KIB)
#define MEAN_EXTRA_WEIGHT (48 * KIB)
#define MAX_LEAF_WEIGHT (256 * KIB)
#define MIN_CHILDREN 4
#define MEAN_EXTRA_CHILDREN 24
#define MAX_CHILDREN 128
#define MAX_BODY_SIZE (128 * KIB) /* the item that passes it is the last */

void builder_done(struct builder *builder) {
    buffer_done(&builder->pack);
    for (unsigned level = 0; level < NODE_MAX_LEVELS; level++) {
        buffer_done(&builder->levels[level].body);
        buffer_done(&builder->levels[level].children);
    }
}

static size_t weight_of(const struct item *item) {
    bool packed = item->key.part == 0 && entry_is_packed(&item->entry);
    return ITEM_WEIGHT + (packed ? item->entry.size : 0);
}

/* Neither times nor the leading path count, so a folder gives the same packs wherever and whenever
 * it is made. Nor does an extent's offset, which an insertion moves. */
static bool ends_leaf(const struct draft *leaf, const struct item *item) {
    if (leaf->weight < MIN_LEAF_WEIGHT || leaf->weight >= MAX_LEAF_WEIGHT)
        return leaf->weight >= MAX_LEAF_WEIGHT;
    const char *slash = strrchr(item->key.path, '/');
    uint64_t size = item->key.part == 0 ? item->entry.size : item->slice.size;
    return object_draw(slash ? slash + 1 : item->key.path, size) % MEAN_EXTRA_WEIGHT <
           weight_of(item);
}

static bool ends_node(const struct draft *draft, unsigned level, const struct item *item) {
    if (draft->body.size >= MAX_BODY_SIZE)
        return true;
    if (level == 0)
        return ends_leaf(draft, item);
    if (draft->count < MIN_CHILDREN || draft->count >= MAX_CHILDREN)
        return draft->count >= MAX_CHILDREN;
    return object_draw(item->key.path, item->key.part + level) % MEAN_EXTRA_CHILDREN == 0;
}

static struct totals totals_of(unsigned level, const struct item *item) {
    if (level > 0)
        return item->totals;
    if (item->key.part > 0)
        return (struct totals){ 0 };
    return (struct totals){ .files = item->entry.type != ENTRY_DIR, .bytes = item->entry.size };
}

static void append(struct draft *draft, unsigned level, const struct item *item) {
    draft->last = *item;
    draft->last_at = draft->body.size;
    item_encode(&draft->body, level, item);
    if (level > 0 || item->key.part > 0)
        buffer_puts(&draft->children, object_hex(&item->slice.id).text);
    draft->count++;
    draft->weight += weight_of(item);
    struct totals totals = totals_of(level, item);
    draft->totals.files += totals.files;
    draft->totals.bytes = MIN(draft->totals.bytes + totals.bytes, INT64_MAX); /* holes are free */
}

static int store_pack(struct builder *builder, struct wb_error *err) {
    struct draft *leaf = &builder->levels[0];
    struct buffer *pack = &builder->pack;
    struct object_id id = { 0 };
    if (pack->size > 0) {
        if (upload_add(builder->upload, OBJECT_CONTENTS, pack->data, pack->size, "", &id, err) < 0)
            return -1;
        buffer_puts(&leaf->children, object_hex(&id).text);
        buffer_consume(pack, pack->size);
    }
    buffer_append(&leaf->body, &id, sizeof id);
    return 0;
}

/* Stores a level's draft, and appends it to the next. Returns 1 if that one is then complete. */
static int promote(struct builder *builder, unsigned level, struct wb_error *err) {
    assert(level + 1 < NODE_MAX_LEVELS);
    struct draft *draft = &builder->levels[level], *parent = draft + 1;
    if (level == 0 && store_pack(builder, err) < 0)
        return -1;
    struct node node = { .level = level, .body = draft->body };
    if (upload_add(builder->upload, OBJECT_NODE + level, node.body.data, node.body.size,
                   buffer_text(&draft->children), &node.id, err) < 0)
        return -1;
    cache_put(builder->upload->depot->commons->cache, &node);
    struct item child = { .key = { draft->body.data + draft->last_at, draft->last.key.part },
                          .slice = { .id = node.id, .size = node.body.size },
                          .totals = draft->totals };
    append(parent, level + 1, &child);
    bool complete = ends_node(parent, level + 1, &child);
    buffer_done(&draft->body);
    buffer_done(&draft->children);
    *draft = (struct draft){ 0 };
    return complete;
}

int builder_add(struct builder *builder, unsigned level, const struct item *item,
                struct wb_error *err) {
    append(&builder->levels[level], level, item);
    int complete = ends_node(&builder->levels[level], level, item);
    while (complete > 0)
        complete = promote(builder, level++, err);
    return complete;
}

int builder_add_packed(struct builder *builder, const struct item *item, const char *contents,
                       struct wb_error *err) {
    buffer_append(&builder->pack, contents, item->entry.size);
    return builder_add(builder, 0, item, err);
}

/* The number of items in the drafts from one level up to another. */
static size_t count_items(const struct builder *builder, unsigned from, unsigned to) {
    size_t count = 0;
    for (unsigned level = from; level < to; level++)
        count += builder->levels[level].count;
    return count;
}

bool builder_is_between_nodes(const struct builder *builder, unsigned level) {
    return count_items(builder, 0, level) == 0;
}

bool builder_is_empty(const struct builder *builder) {
    return builder_is_between_nodes(builder, NODE_MAX_LEVELS);
}

int builder_finish(struct builder *builder, struct wb_tree *tree, struct object_id *root,
                   struct wb_error *err) {
    *tree = (struct wb_tree){ 0 };
    for (unsigned level = 0; level < NODE_MAX_LEVELS; level++) {
        const struct draft *draft = &builder->levels[level];
        if (draft->count == 0)
            continue;
        if (level > 0 && count_items(builder, level, NODE_MAX_LEVELS) == 1) {
            *root = draft->last.slice.id;
            *tree = (struct wb_tree){ .files = draft->totals.files, .bytes = draft->totals.bytes };
            TEXT_COPY(tree->root, object_hex(root).text);
            break;
        }
        if (promote(builder, level, err) < 0)
            return -1;
    }
    return 0;
}
