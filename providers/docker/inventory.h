/* inventory.h: finds and removes the parts of sandboxes, in the engine and in the state folder.
 * These block. */
#pragma once

#include "providers/docker/yard.h"

/* The provider's `list` and `destroy`. */
int inventory_list(const struct yard *yard, struct wb_listing *page, struct wb_error *err);
int inventory_remove(const struct yard *yard, const char *id, struct wb_error *err);
/* Removes the usher and its volume. */
int inventory_remove_scaffold(const struct yard *yard, const char *id, struct wb_error *err);
