/* builder.h: makes a tree of items that come in order.
 *
 * Where a node ends depends only on the items since it began. So equal items give an equal tree,
 * and a node of an older tree can be taken whole wherever a new one would begin. */
#pragma once

#include <warmbox/checkpoint.h>

#include "checkpoint/upload.h"

/* A node that is not complete. */
struct draft {
    struct buffer body, children;
    size_t count, weight;
    struct totals totals;
    struct item last;
    size_t last_at; /* where the path of `last` is in the body */
};

/* Set the first field and zero the rest. */
struct builder {
    struct upload *upload;
    struct buffer pack;
    struct draft levels[NODE_MAX_LEVELS];
};

void builder_done(struct builder *builder);

/* Adds an item that has no packed contents. A child needs builder_is_between_nodes. */
int builder_add(struct builder *builder, unsigned level, const struct item *item,
                struct wb_error *err);
int builder_add_packed(struct builder *builder, const struct item *item, const char *contents,
                       struct wb_error *err);
/* Whether no node below `level` has been begun. */
bool builder_is_between_nodes(const struct builder *builder, unsigned level);
bool builder_is_empty(const struct builder *builder);
/* Completes every node. `root` is set unless the tree is empty. */
int builder_finish(struct builder *builder, struct wb_tree *tree, struct object_id *root,
                   struct wb_error *err);
