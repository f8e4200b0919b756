/* hierarchy.h: where this process is in the host's cgroup trees. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

/* The v2 tree kills and freezes. Each controller is either in it or in a v1 tree. */
enum tree { TREE_UNIFIED, TREE_CPU, TREE_MEMORY, TREE_PIDS, TREE_COUNT };

extern const char *const hierarchy_controllers[TREE_COUNT];

/* The folder of this process's cgroup, which the caller frees. For a controller it is NULL, with
 * WB_NOT_FOUND, unless that controller is bound to a v1 tree. */
char *hierarchy_own_cgroup(enum tree tree, struct wb_error *err);
/* Whether `word` is in a list that commas, spaces or newlines divide. */
bool hierarchy_list_has(const char *list, const char *word);
