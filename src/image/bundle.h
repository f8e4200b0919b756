/* bundle.h: the members of an image's archive, by name.
 *
 * A compressed archive cannot be entered in the middle. So one pass lists it and keeps its JSON,
 * and a second serves all the layers, if they are asked for in order. */
#pragma once

#include "image/blueprint.h"
#include "image/flow.h"

struct bundle;

/* Borrows `fd`. */
struct bundle *bundle_new(int fd, const struct wb_fetch *fetch, struct wb_error *err);
void bundle_free(struct bundle *bundle); /* accepts NULL */

bool bundle_has(const struct bundle *bundle, const char *path);
/* Sets the position of the blob that has this path, and its size unless it has a digest. */
void bundle_locate(const struct bundle *bundle, struct blob *blob);
/* One at a time. It follows links among the members. */
struct flow *bundle_open(struct bundle *bundle, const char *path, struct wb_error *err);
