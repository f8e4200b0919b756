/* sandbox_dir.h: each sandbox's folder, which holds its agent's socket.
 *
 * The folder is made before anything else of a sandbox and removed after all else, so it is the
 * record that `list` reads. Whoever builds or destroys a sandbox holds its folder's lock, so that a
 * builder that outlived its daemon cannot add to a sandbox that the next daemon is destroying.
 *
 * `parent` is the open folder that holds them all. */
#pragma once

#include <stdint.h>

#include <warmbox/provider.h>

#define SANDBOX_DIRS "sandboxes" /* the parent's name in the provider's folder */

bool sandbox_dir_name_is_valid(const char *id);

/* These return the folder, open and locked. Locking one that is not there is WB_GONE. */
int sandbox_dir_make(int parent, const char *id, struct wb_error *err);
int sandbox_dir_lock(int parent, const char *id, uint64_t deadline_ms, struct wb_error *err);
int sandbox_dir_list(int parent, struct wb_listing *page, struct wb_error *err);

/* Returns the agent's socket. The agent's own process must call listen, which makes it the peer. */
int sandbox_dir_bind(int parent, const char *id, struct wb_error *err);
/* Returns a connected socket and the agent's pid, without blocking. WB_GONE if none listens. */
int sandbox_dir_connect(int parent, const char *id, pid_t *pid, struct wb_error *err);
/* The same, but returns a pidfd, which is never that of a later process with the same pid. */
int sandbox_dir_find_agent(int parent, const char *id, pid_t *pid, struct wb_error *err);
