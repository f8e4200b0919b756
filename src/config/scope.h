/* scope.h: whether a config may give sandboxes one of the host's paths. The checks block. */
#pragma once

#include "config/config.h"

#define SCOPE_MAX_PATHS 32    /* in each of `read` and `write` */
#define SCOPE_MAX_LENGTH 1024 /* of one of them */

/* Judges one entry of `read` or `write`, as it is written and as it resolves. `config` is complete,
 * and came from `config_path`, which may be NULL. An error is WB_INVALID, and names the path, the
 * cause and the cure. */
int scope_check(const struct config *config, const char *config_path, const char *path,
                bool writable, struct wb_error *err);
/* Refuses a config that keeps one of its secrets where every sandbox can read it. */
int scope_check_toolchain(const struct config *config, const char *config_path,
                          struct wb_error *err);

/* The same for an `image` at this path, if it is a root folder or may become one. */
int scope_check_image(const struct config *config, const char *config_path, const char *path,
                      struct wb_error *err);

/* Appends the `write` paths of every template. */
void scope_list_writable(const struct config *config, struct strings *paths);
