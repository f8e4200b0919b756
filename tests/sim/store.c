/* The store, as src/store/scripts/save.lua keeps it. */
#include <string.h>
#include <sys/param.h>

#include "sim.h"

struct store store;

struct name {
    struct files files;
    unsigned era;
};

struct wb_tree tree_name(struct files files, unsigned era) {
    struct wb_tree tree = { 0 };
    memcpy(tree.root, &(struct name){ files, era }, sizeof(struct name));
    return tree;
}

static struct name name_of(const struct wb_tree *tree) {
    struct name name;
    memcpy(&name, tree->root, sizeof name);
    return name;
}

struct files tree_files(const struct wb_tree *tree) {
    return name_of(tree).files;
}

bool tree_is_lost(const struct wb_tree *tree) {
    return name_of(tree).era != store.era && !files_equal(tree_files(tree), NO_FILES);
}

void store_write(struct entry *entry, const struct session_record *record,
                 const struct head *proposal) {
    if (entry->record.state == STATE_ENDED)
        return;
    entry->record = *record;
    bool buries_rollback = entry->head.is_rollback && entry->head.serial > record->head.serial;
    if (proposal && !tree_is_lost(&proposal->tree) && !buries_rollback) {
        entry->head = *proposal;
        entry->checkpoints[entry->commits++ % KEPT_CHECKPOINTS] = proposal->tree;
    } else if (record->head.serial > entry->head.serial) {
        entry->head = record->head;
    }
}

static void come_back(void *data) {
    (void)data;
    if (store.up || now.steady < store.down_until)
        return;
    note("the store is back");
    store.up = true;
    daemon_connect();
}

void store_stop(uint64_t for_ms) {
    store.up = false;
    store.down_until = MAX(store.down_until, now.steady + for_ms);
    world_after(for_ms, come_back, NULL);
    daemon_disconnect();
}

void store_empty(void) {
    memset(store.entries, 0, sizeof store.entries);
    store.exhausted_at = 0;
    store.era++;
    store.emptied_at = now.steady;
}
