/* merge.h: applies a stream of changes to a tree, in one pass over both. It blocks. */
#pragma once

#include <warmbox/checkpoint.h>

#include "checkpoint/depot.h"

/* On success `tree` is stored and held. */
int merge_changes(struct depot *depot, const struct wb_tree *parent, struct entry_reader *changes,
                  struct wb_tree *tree, struct wb_error *err);
