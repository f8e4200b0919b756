#include "checkpoint/merge.h"

#include <string.h>

#include "checkpoint/chunker.h"
#include "checkpoint/vetting.h"

struct merge {
    struct entry_reader *changes;
    struct vetting vetting;
    struct cursor old; /* at the first item that has been neither kept nor dropped */
    struct builder builder;
    struct upload upload;
};

static void merge_done(struct merge *merge) {
    cursor_done(&merge->vetting.parent);
    cursor_done(&merge->old);
    builder_done(&merge->builder);
    upload_done(&merge->upload);
}

/* Whether the builder would make the very child that the cursor is at. The last of a level was
 * ended by the end of its tree, so it must stay the last, and it cannot be the root if it has one
 * child. */
static bool can_reuse(const struct merge *merge, bool nothing_follows) {
    if (!builder_is_between_nodes(&merge->builder, merge->old.level))
        return false;
    return !cursor_is_at_last(&merge->old) ||
           (nothing_follows && !builder_is_empty(&merge->builder));
}

static int keep_item(struct merge *merge, const struct item *item, struct wb_error *err) {
    if (merge->old.level > 0 || item->key.part > 0 || item->slice.size == 0)
        return builder_add(&merge->builder, merge->old.level, item, err);
    const char *contents = depot_contents(merge->old.depot, NULL, &item->slice, err);
    return contents ? builder_add_packed(&merge->builder, item, contents, err) : -1;
}

enum fate { KEEP, DROP };

/* Deals with all old items below `end`, or with all that are left if it is NULL. */
static int pass_old(struct merge *merge, const struct key *end, enum fate fate,
                    struct wb_error *err) {
    struct cursor *old = &merge->old;
    for (const struct item *item; (item = cursor_peek(old));) {
        bool is_below = !end || key_compare(item->key, *end) < 0;
        if (old->level > 0 && (!is_below || (fate == KEEP && !can_reuse(merge, !end)))) {
            if (cursor_descend(old, err) < 0)
                return -1;
            continue;
        }
        if (!is_below)
            break;
        if (fate == KEEP && keep_item(merge, item, err) < 0)
            return -1;
        cursor_skip(old);
    }
    return 0;
}

static int add_small_file(struct merge *merge, const struct item *item, struct wb_error *err) {
    char contents[NODE_MAX_PACKED];
    memset(contents, 0, item->entry.size);
    struct entry_piece piece;
    int more;
    while ((more = entry_read_piece(merge->changes, &piece, err)) > 0)
        memcpy(contents + piece.offset, piece.bytes, piece.size);
    return more < 0 ? -1 : builder_add_packed(&merge->builder, item, contents, err);
}

static int add_extents(struct merge *merge, const char *path, struct wb_error *err) {
    AUTO_CHUNKER struct chunker chunker = { .builder = &merge->builder, .path = path };
    struct entry_piece piece;
    int more;
    while ((more = entry_read_piece(merge->changes, &piece, err)) > 0)
        if (chunker_add(&chunker, piece, err) < 0)
            return -1;
    return more < 0 ? -1 : chunker_finish(&chunker, err);
}

static int add_entry(struct merge *merge, const struct entry *entry, struct wb_error *err) {
    struct item item = { .key.path = entry->path, .entry = *entry };
    if (entry->type != ENTRY_FILE)
        item.entry.size = 0; /* that of a folder differs between file systems */
    if (entry->type != ENTRY_DIR)
        merge->upload.may_use_reserve = false;
    if (entry_is_packed(entry))
        return add_small_file(merge, &item, err);
    if (builder_add(&merge->builder, 0, &item, err) < 0)
        return -1;
    return entry->type == ENTRY_FILE ? add_extents(merge, entry->path, err) : 0;
}

static int apply(struct merge *merge, const struct entry *change, struct wb_error *err) {
    char room[ENTRY_MAX_PATH + 2];
    struct key start = { .path = change->path };
    struct key end = change->type == ENTRY_DIR ? (struct key){ change->path, UINT64_MAX }
                                               : key_beyond(room, change->path);
    if (vet_change(&merge->vetting, change, err) < 0 || pass_old(merge, &start, KEEP, err) < 0 ||
        pass_old(merge, &end, DROP, err) < 0)
        return -1;
    return change->type == ENTRY_REMOVED ? 0 : add_entry(merge, change, err);
}

static int finish(struct merge *merge, const struct wb_tree *parent, struct wb_tree *tree,
                  struct wb_error *err) {
    struct object_id root;
    if (pass_old(merge, NULL, KEEP, err) < 0 ||
        builder_finish(&merge->builder, tree, &root, err) < 0)
        return -1;
    if (tree->bytes < parent->bytes)
        merge->upload.may_use_reserve = true;
    return *tree->root ? upload_finish(&merge->upload, &root, err) : 0;
}

int merge_changes(struct depot *depot, const struct wb_tree *parent, struct entry_reader *changes,
                  struct wb_tree *tree, struct wb_error *err) {
    __attribute__((cleanup(merge_done))) struct merge merge = {
        .changes = changes,
        .vetting.parent.depot = depot,
        .old.depot = depot,
        .builder.upload = &merge.upload,
        .upload = { .depot = depot, .may_use_reserve = true },
    };
    if (cursor_open(&merge.old, parent->root, err) < 0 ||
        cursor_open(&merge.vetting.parent, parent->root, err) < 0)
        return -1;
    struct entry change;
    int more;
    while ((more = entry_read(changes, &change, err)) > 0)
        if (apply(&merge, &change, err) < 0)
            return -1;
    return more < 0 ? -1 : finish(&merge, parent, tree, err);
}
