/* exclude.h: the patterns of `checkpoint.exclude`. They are fnmatch's, and `*` stops at a slash.
 *
 *     node_modules          with no slash: that name, at any depth
 *     build/cache, ./dist   with one: from /workspace
 *     /home/user/.npm       absolute
 *
 * A final slash is ignored. Two stars before a slash stand for any number of folders, and at the
 * start of a pattern for any place. A folder that matches is left out with all in it. /workspace,
 * /home/user and /tmp themselves never match: an absolute pattern for one matches what it holds. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

#define EXCLUDE_MAX_LENGTH 255

/* Refuses a pattern that could never match, or would not mean what it seems to, and says why. */
int exclude_check(const char *pattern, struct wb_error *err);
/* `path` is absolute less its first slash, as in a stream of changes. Its parents need not be
 * tried: that is the caller's job. `patterns` is NULL-terminated, or NULL. Allocates nothing. */
bool exclude_matches(const char *const *patterns, const char *path);
