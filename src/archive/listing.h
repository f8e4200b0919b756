/* listing.h: a folder's entries as the API shows them. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include <warmbox/error.h>

/* Turns what the `list` file operation wrote into an array of
 * {name, type, size, mode, modified_at, target}, sorted by name. Safe on a worker thread. */
json_t *listing_to_json(const char *bytes, size_t size, struct wb_error *err);
