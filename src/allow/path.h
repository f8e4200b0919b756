/* path.h: the paths of rules and of requests. Private to this folder.
 *
 * They are compared as sent, not decoded: servers differ in what they decode, and a path that
 * starts with a prefix's own bytes and has no way back up is beneath it for all of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <warmbox/error.h>

/* Both give a path with its escapes in upper case, for the caller to free; or NULL. */
char *path_of_rule(const char *text, struct wb_error *err);
/* Drops the query. NULL if a server could take it for another path. */
char *path_of_target(const char *target);

/* Whether the first `length` bytes of `path`, at least one, are whole segments. */
bool path_breaks_at(const char *path, size_t length);
bool path_is_beneath(const char *path, const char *prefix);
