/* scope_path.h: how the host's paths lead to and lie within each other. */
#pragma once

#include <stdbool.h>

#include "base/strings.h"

/* By their text alone: what follows `folder` in `path`, which is "" or starts with a slash; or NULL
 * if `path` is neither that folder nor beneath it. */
const char *scope_path_after(const char *folder, const char *path);
/* Whether `inner`, which has no link in it, is `outer` or beneath it: by name, through the links
 * of `outer`, or through a bind mount. Neither need exist. */
bool scope_path_holds(const char *outer, const char *inner);
bool scope_path_any_holds(const struct strings *outers, const char *inner);

/* Like realpath, but it takes what is missing as it is written, and appends each link that it
 * follows to `links`. The caller frees the result. NULL, with errno, for a loop. */
char *scope_path_resolve(const char *path, struct strings *links);
