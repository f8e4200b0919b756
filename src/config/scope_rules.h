/* scope_rules.h: what no sandbox is given, whatever else the config says. These rules are applied
 * when the config is read, and again for each sandbox, since the host's files change. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

#include "base/strings.h"

/* Judges `path` as it is written and as it resolves, and returns the latter, which had no link in
 * it and which the caller frees. It follows only links that an administrator made: none of another
 * user's, and none within `changeable`. An error is WB_INVALID, and does not name `path`. */
char *scope_rules_resolve(const char *path, bool writable, const struct strings *changeable,
                          struct wb_error *err);
/* Judges one path that has no link in it. */
int scope_rules_apply(const char *path, bool writable, struct wb_error *err);

/* Where programs keep secrets. */
struct secret_place {
    const char *name; /* the last names of its path; the first starts with a dot */
    bool in_projects; /* ordinary projects have one too, so it is no sign of a home */
};
/* Ends with a NULL name. */
extern const struct secret_place scope_rules_secret_places[];
/* Whether `path`, whose last slash is followed by `name`, ends in one of those. */
bool scope_rules_is_secret_place(const char *path, const char *name);
