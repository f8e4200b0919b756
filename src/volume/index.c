#include "volume/index.h"

#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "volume/arena.h"
#include "volume/journal.h"
#include "wire/entry.h"

/* The kernel deals out both keys in sequence, so they spread with no hash. */
#define BUCKETS 65536

struct node *index_top;
uint32_t index_round;

static struct { struct inode *by_number[BUCKETS], *by_watch[BUCKETS]; } * tables;

int index_fail_full(struct wb_error *err) {
    return wb_fail(err, WB_TOO_LARGE,
                   "the volume has too many files to save (about a million fit): remove some, or "
                   "name them in `checkpoint.exclude`");
}

static size_t node_size(const char *name) {
    return offsetof(struct node, name) + strlen(name) + 1;
}

static struct node *node_new(struct node *parent, const char *name) {
    struct node *node = arena_take(node_size(name));
    if (node) {
        node->parent = parent;
        memcpy(node->name, name, strlen(name) + 1);
    }
    return node;
}

static void node_free(struct node *node) {
    arena_give(node, node_size(node->name));
}

int index_start(struct wb_error *err) {
    if (!tables)
        tables = arena_take_pages(sizeof *tables);
    struct node *node = tables ? node_new(NULL, "") : NULL;
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++)
        if (!node || !node_add_arrival(node, entry_volume_roots[i].path))
            return index_fail_full(err);
    node_admit_arrivals(node);
    index_top = node;
    return 0;
}

bool node_add_arrival(struct node *folder, const char *name) {
    struct node *node = node_new(folder, name);
    if (node)
        LL_PREPEND(folder->arrivals, node);
    return node;
}

static int by_name(const struct node *a, const struct node *b) {
    return strcmp(a->name, b->name);
}

void node_admit_arrivals(struct node *folder) {
    LL_SORT(folder->arrivals, by_name);
    struct node **place = &folder->children, *arrival, *next;
    LL_FOREACH_SAFE(folder->arrivals, arrival, next) {
        while (*place && by_name(*place, arrival) < 0)
            place = &(*place)->next;
        if (*place && by_name(*place, arrival) == 0) {
            node_free(arrival);
        } else {
            arrival->next = *place;
            *place = arrival;
        }
        (*place)->stirred = true;
    }
    folder->arrivals = NULL;
}

void node_sweep(struct node *folder, uint32_t kept_since) {
    folder->littered = false;
    for (struct node **place = &folder->children, *child; (child = *place);) {
        if (child->inode || child->stirred || child->removed_in > kept_since) {
            folder->littered |= !child->inode || child->littered;
            place = &child->next;
        } else {
            *place = child->next;
            node_free(child);
        }
    }
}

void node_stir(struct node *node) {
    for (; node; node = node->parent)
        node->stirred = true;
}

static void note_news(struct node *node) {
    for (; node && node->newest != index_round; node = node->parent)
        node->newest = index_round;
}

static void note_change(struct node *node) {
    node->changed_in = index_round;
    note_news(node);
}

void inode_note_change(struct inode *inode) {
    if (inode->changed_in == index_round)
        return;
    inode->changed_in = index_round;
    struct node *name;
    DL_FOREACH2(inode->names, name, next_name)
        note_change(name);
}

void inode_stir(struct inode *inode) {
    struct node *name;
    DL_FOREACH2(inode->names, name, next_name)
        node_stir(name);
}

void inode_unlist(struct inode *inode) {
    struct node *name;
    DL_FOREACH2(inode->names, name, next_name)
        name->unlisted = true;
}

bool inode_is(const struct inode *inode, const struct stat *status) {
    return inode && inode->number == status->st_ino && inode->device == (uint32_t)status->st_dev;
}

struct inode *inode_find_watched(int watch) {
    struct inode *inode;
    LL_SEARCH_SCALAR2(tables->by_watch[watch % BUCKETS], inode, watch, watch, next_by_watch);
    return inode;
}

void inode_set_watch(struct inode *inode, int watch) {
    if (inode->watch)
        LL_DELETE2(tables->by_watch[inode->watch % BUCKETS], inode, next_by_watch);
    inode->watch = watch;
    if (watch)
        LL_PREPEND2(tables->by_watch[watch % BUCKETS], inode, next_by_watch);
}

static struct inode *inode_get(const struct stat *status) {
    struct inode **bucket = &tables->by_number[status->st_ino % BUCKETS], *inode;
    LL_FOREACH2(*bucket, inode, next_by_number)
        if (inode_is(inode, status))
            return inode;
    inode = arena_take(sizeof *inode);
    if (inode) {
        *inode = (struct inode){ .number = status->st_ino, .device = (uint32_t)status->st_dev };
        LL_PREPEND2(*bucket, inode, next_by_number);
    }
    return inode;
}

static void unbind(struct node *node) {
    struct inode *inode = node->inode;
    if (!inode)
        return;
    node->inode = NULL;
    DL_DELETE2(inode->names, node, prev_name, next_name);
    if (inode->names) {
        inode_note_change(inode);
        return;
    }
    journal_forget(inode);
    LL_DELETE2(tables->by_number[inode->number % BUCKETS], inode, next_by_number);
    arena_give(inode, sizeof *inode);
}

static void drop_contents(struct node *folder) {
    for (struct node *node = folder;;) {
        node_admit_arrivals(node);
        if (node->children) {
            node = node->children;
            continue;
        }
        if (node == folder)
            break;
        struct node *leaf = node;
        node = leaf->parent;
        node->children = leaf->next;
        unbind(leaf);
        node_free(leaf);
    }
    folder->is_folder = folder->littered = false;
}

void node_remove(struct node *node) {
    if (!node->inode)
        return;
    drop_contents(node);
    unbind(node);
    node->removed_in = index_round;
    note_news(node);
}

bool node_bind(struct node *node, const struct stat *status) {
    if (node->is_folder != S_ISDIR(status->st_mode))
        node_remove(node);
    if (inode_is(node->inode, status))
        return true;
    struct inode *inode = inode_get(status);
    if (!inode)
        return false;
    unbind(node);
    node->inode = inode;
    node->is_folder = node->unlisted = S_ISDIR(status->st_mode);
    DL_APPEND2(inode->names, node, prev_name, next_name);
    note_change(node);
    inode_note_change(inode);
    return true;
}

void index_mark_all_unheard(void) {
    struct inode *inode;
    for (size_t i = 0; i < BUCKETS; i++)
        LL_FOREACH2(tables->by_number[i], inode, next_by_number) {
            inode->unheard = true;
            inode_stir(inode);
        }
}
