/* leaf.h: makes room in a v2 cgroup, which cannot both hold processes and limit its children. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

/* The cgroup that a process in `own` was started in: the parent, if `own` is such a leaf as
 * leaf_vacate makes. The caller frees it. */
char *leaf_home_of(const char *own);
/* Whether nothing is in the way but this process and its descendants. */
bool leaf_can_vacate(const char *cgroup);
/* Moves those, and no others, into a leaf of `cgroup`. */
int leaf_vacate(const char *cgroup, struct wb_error *err);
