#include "providers/native/cgroup_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"
#include "providers/native/leaf.h"

#define RECORD "cgroups"
#define MAX_PARENT_LENGTH (CGROUP_PATH_SIZE - 2 * CONFIG_NAME_SIZE)
#define CURE                                                                                       \
    "start warmbox with `systemd-run --scope -p Delegate=yes` (and --user, unless you are root), " \
    "or set the provider's cgroup_root to a delegated cgroup"

bool cgroup_root_is_v1(const struct cgroup_root *root, enum tree tree) {
    return !text_equal(root->of[tree], root->of[TREE_UNIFIED]);
}

/* The first of the root's v2 controllers that a cgroup's file does not list, or NULL. */
static const char *first_unlisted(const struct cgroup_root *root, const char *cgroup,
                                  const char *file) {
    AUTO_FREE char *path = xasprintf("%s/%s", cgroup, file);
    AUTO_BUFFER struct buffer list = { 0 };
    (void)file_read(AT_FDCWD, path, CGROUP_PATH_SIZE, &list); /* unreadable lists nothing */
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++)
        if (!cgroup_root_is_v1(root, tree) &&
            !hierarchy_list_has(buffer_text(&list), hierarchy_controllers[tree]))
            return hierarchy_controllers[tree];
    return NULL;
}

int cgroup_root_enable(const struct cgroup_root *root, const char *path, struct wb_error *err) {
    AUTO_FREE char *control = xasprintf("%s/cgroup.subtree_control", path);
    AUTO_BUFFER struct buffer wanted = { 0 };
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++)
        if (!cgroup_root_is_v1(root, tree))
            buffer_printf(&wanted, "+%s ", hierarchy_controllers[tree]);
    if (wanted.size && file_write(AT_FDCWD, control, wanted.data) < 0)
        return wb_fail_errno(err, "enable controllers in %s", path);
    return 0;
}

static int keep_path(char *out, const char *path, struct wb_error *err) {
    if (strlen(path) > MAX_PARENT_LENGTH)
        return wb_fail(err, WB_INVALID,
                       "the cgroup's path is longer than %d bytes: set a shorter cgroup_root",
                       MAX_PARENT_LENGTH);
    text_copy(out, CGROUP_PATH_SIZE, path);
    return 0;
}

static int find_unified(char *out, const char *own, const char *setting, struct wb_error *err) {
    AUTO_FREE char *path = setting ? realpath(setting, NULL) : leaf_home_of(own);
    struct statfs system;
    if (!path || statfs(path, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC)
        return wb_fail(err, WB_INVALID,
                       "%s is not a folder of the cgroup v2 tree: set cgroup_root to one that "
                       "exists, such as one beneath %s",
                       setting ? setting : own, own);
    return keep_path(out, path, err);
}

static int find_controller(struct cgroup_root *parent, enum tree tree, struct wb_error *err) {
    AUTO_FREE char *own = hierarchy_own_cgroup(tree, err);
    if (!own && err->code != WB_NOT_FOUND)
        return -1;
    if (own && access(own, W_OK) < 0)
        return wb_fail(err, WB_FORBIDDEN,
                       "the v1 cgroup %s is not writable: run warmbox as root, start it in a "
                       "cgroup that its user owns, or boot with systemd.unified_cgroup_hierarchy=1",
                       own);
    return keep_path(parent->of[tree], own ? own : parent->of[TREE_UNIFIED], err);
}

/* Putting a process into a cgroup takes write access to the ancestor that it shares with ours. */
static int check_reach(const char *own, const char *parent, struct wb_error *err) {
    AUTO_FREE char *from = xasprintf("%s/", own);
    AUTO_FREE char *to = xasprintf("%s/", parent);
    int shared = 0;
    for (int i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            shared = i;
    AUTO_FREE char *procs = xasprintf("%.*s/cgroup.procs", shared, own);
    if (access(parent, W_OK) < 0)
        return wb_fail(err, WB_FORBIDDEN, "the cgroup %s is not delegated to this user: " CURE,
                       parent);
    if (access(procs, W_OK) < 0)
        return wb_fail(err, WB_FORBIDDEN,
                       "warmbox runs in the cgroup %s, and may not put processes into %s from "
                       "there: start it inside the same delegated cgroup",
                       own, parent);
    return 0;
}

static bool lacks_control(const struct cgroup_root *parent) {
    return first_unlisted(parent, parent->of[TREE_UNIFIED], "cgroup.subtree_control") != NULL;
}

static int check_controllers(const struct cgroup_root *parent, struct wb_error *err) {
    const char *path = parent->of[TREE_UNIFIED];
    const char *missing = first_unlisted(parent, path, "cgroup.controllers");
    if (missing)
        return wb_fail(err, WB_UNSUPPORTED,
                       "the cgroup %s lacks the %s controller: enable it in its parent's "
                       "cgroup.subtree_control, or " CURE,
                       path, missing);
    if (lacks_control(parent) && !leaf_can_vacate(path))
        return wb_fail(err, WB_CONFLICT,
                       "the cgroup %s holds other processes, so its children cannot have "
                       "limits: " CURE,
                       path);
    return 0;
}

int cgroup_root_survey(struct cgroup_root *parent, const char *setting, struct wb_error *err) {
    AUTO_FREE char *own = hierarchy_own_cgroup(TREE_UNIFIED, err);
    if (!own || find_unified(parent->of[TREE_UNIFIED], own, setting, err) < 0)
        return -1;
    for (enum tree tree = TREE_CPU; tree < TREE_COUNT; tree++)
        if (find_controller(parent, tree, err) < 0)
            return -1;
    if (check_reach(own, parent->of[TREE_UNIFIED], err) < 0)
        return -1;
    return check_controllers(parent, err);
}

static int take_control(const struct cgroup_root *parent, struct wb_error *err) {
    const char *path = parent->of[TREE_UNIFIED];
    if (!lacks_control(parent))
        return 0;
    return leaf_vacate(path, err) < 0 ? -1 : cgroup_root_enable(parent, path, err);
}

static int record(const struct cgroup_root *root, int folder, struct wb_error *err) {
    struct cgroup_root earlier;
    if (cgroup_root_read(folder, &earlier, err) == 0)
        cgroup_root_prune(&earlier, root);
    AUTO_BUFFER struct buffer text = { 0 };
    for (enum tree tree = 0; tree < TREE_COUNT; tree++)
        buffer_printf(&text, "%s\n", root->of[tree]);
    if (file_replace(folder, RECORD, text.data, 0600) < 0)
        return wb_fail_errno(err, "record the provider's cgroups");
    return 0;
}

int cgroup_root_make(struct cgroup_root *root, const char *setting, const char *name, int folder,
                     struct wb_error *err) {
    struct cgroup_root parent;
    struct wb_error trouble; /* some steps get over an error, which the caller must not see */
    int status = cgroup_root_survey(&parent, setting, &trouble);
    for (enum tree tree = 0; status == 0 && tree < TREE_COUNT; tree++)
        (void)snprintf(root->of[tree], CGROUP_PATH_SIZE, "%.*s/%s", MAX_PARENT_LENGTH,
                       parent.of[tree], name);
    if (status < 0 || take_control(&parent, &trouble) < 0 || record(root, folder, &trouble) < 0) {
        *err = trouble;
        return -1;
    }
    for (enum tree tree = 0; tree < TREE_COUNT; tree++)
        if (mkdir(root->of[tree], 0755) < 0 && errno != EEXIST)
            return wb_fail_errno(err, "make the cgroup %s", root->of[tree]);
    return cgroup_root_enable(root, root->of[TREE_UNIFIED], err);
}

void cgroup_root_prune(const struct cgroup_root *root, const struct cgroup_root *kept) {
    for (enum tree tree = 0; tree < TREE_COUNT; tree++)
        if (!kept || !text_equal(root->of[tree], kept->of[tree]))
            (void)rmdir(root->of[tree]);
}

int cgroup_root_link(int folder, int sandbox_dir, struct wb_error *err) {
    if (linkat(folder, RECORD, sandbox_dir, RECORD, 0) < 0)
        return wb_fail_errno(err, "record the sandbox's cgroups");
    return 0;
}

int cgroup_root_read(int dir, struct cgroup_root *root, struct wb_error *err) {
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read(dir, RECORD, sizeof *root, &text) < 0)
        return errno == ENOENT ? wb_fail(err, WB_NOT_FOUND, "no cgroups are recorded")
                               : wb_fail_errno(err, "read the record of cgroups");
    char *rest = text.data;
    for (enum tree tree = 0; tree < TREE_COUNT; tree++) {
        const char *line = strsep(&rest, "\n");
        if (!rest || *line != '/')
            return wb_fail(err, WB_SYSTEM, "the record of cgroups is damaged");
        TEXT_COPY(root->of[tree], line);
    }
    return 0;
}
