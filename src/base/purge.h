/* purge.h: removes a tree that a workload has had its way with. */
#pragma once

#include <stdint.h>

/* Follows no link and enters no mount. Copes with any depth and any modes, on three descriptors.
 * Succeeds if `name` is not there. Fails with -1 and errno, ETIMEDOUT past the steady deadline. */
int purge_tree(int parent, const char *name, uint64_t deadline_ms);
