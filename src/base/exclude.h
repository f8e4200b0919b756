/* exclude.h: the patterns of `checkpoint.exclude`. They are fnmatch's, and `*` stops at a slash.
 *
 *     node_modules     with no slash: that name, at any depth
 *     build/cache      with one: from /workspace
 *     /home/user/.npm  absolute
 *
 * A final slash and a leading "./" or "**" + "/" are read as people mean them. A folder that
 * matches is left out with all in it. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

#define EXCLUDE_MAX_LENGTH 255

/* Refuses a pattern that could never match, or would not mean what it seems to, and says why. */
int exclude_check(const char *pattern, struct wb_error *err);
/* `path` is absolute less its first slash, as in a stream of changes. Its parents are not tried.
 * `patterns` is NULL-terminated, or NULL. */
bool exclude_matches(const char *const *patterns, const char *path);
