/* cgroup_root.h: the cgroups beneath which a provider makes its sandboxes' own.
 *
 * They are recorded in the provider's folder, and each sandbox's folder has a hard link to the
 * record as it was then. So a daemon that starts in another cgroup makes its sandboxes there, and
 * still finds those that it inherits. */
#pragma once

#include "providers/native/hierarchy.h"

#define CGROUP_PATH_SIZE 1024

struct cgroup_root {
    char of[TREE_COUNT][CGROUP_PATH_SIZE]; /* a v2 controller's is the same as the unified one */
};

bool cgroup_root_is_v1(const struct cgroup_root *root, enum tree tree);

/* Finds the cgroups that would hold a root, and checks them, changing nothing. `setting` is the
 * provider's cgroup_root, or NULL. */
int cgroup_root_survey(struct cgroup_root *parent, const char *setting, struct wb_error *err);
/* Makes and records a root called `name`. To do so it may move this process into a leaf. */
int cgroup_root_make(struct cgroup_root *root, const char *setting, const char *name, int folder,
                     struct wb_error *err);
/* Removes those of its cgroups that are empty and are not part of `kept`, which may be NULL. */
void cgroup_root_prune(const struct cgroup_root *root, const struct cgroup_root *kept);
/* Passes the root's v2 controllers on to the children of the cgroup at `path`. Keeps errno. */
int cgroup_root_enable(const struct cgroup_root *root, const char *path, struct wb_error *err);

/* Gives a sandbox's folder the provider's record. */
int cgroup_root_link(int folder, int sandbox_dir, struct wb_error *err);
/* Reads the record in either kind of folder. WB_NOT_FOUND if there is none. */
int cgroup_root_read(int dir, struct cgroup_root *root, struct wb_error *err);
