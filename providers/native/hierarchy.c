#include "providers/native/hierarchy.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_TABLE_BYTES (64 * MIB)

const char *const hierarchy_controllers[TREE_COUNT] = {
    [TREE_UNIFIED] = "v2", [TREE_CPU] = "cpu", [TREE_MEMORY] = "memory", [TREE_PIDS] = "pids"
};

bool hierarchy_list_has(const char *list, const char *word) {
    while (*list) {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && text_starts(list, word))
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

/* Lines of /proc/self/cgroup are "NUMBER:CONTROLLERS:PATH", with no controllers for v2. */
static const char *find_membership(char *table, enum tree tree) {
    for (char *line; (line = strsep(&table, "\n"));) {
        (void)strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line &&
            (tree == TREE_UNIFIED ? !*controllers
                                  : hierarchy_list_has(controllers, hierarchy_controllers[tree])))
            return line;
    }
    return NULL;
}

/* Where the mount that a line of mountinfo describes shows the cgroup `path`, or NULL. */
static char *locate_in_mount(const char *line, enum tree tree, const char *path) {
    AUTO_FREE char *root = NULL;
    AUTO_FREE char *point = NULL;
    AUTO_FREE char *type = NULL;
    AUTO_FREE char *options = NULL;
    const char *tail = strstr(line, " - cgroup");
    if (!tail || sscanf(line, "%*s %*s %*s %ms %ms", &root, &point) != 2 ||
        sscanf(tail, " - %ms %*s %ms", &type, &options) != 2)
        return NULL;
    bool is_of_tree = tree == TREE_UNIFIED
                          ? text_equal(type, "cgroup2")
                          : hierarchy_list_has(options, hierarchy_controllers[tree]);
    size_t shared = text_equal(root, "/") ? 0 : strlen(root);
    if (!is_of_tree || !text_starts(path, root) || (path[shared] && path[shared] != '/'))
        return NULL;
    return xasprintf("%s%s", point, text_equal(path + shared, "/") ? "" : path + shared);
}

static char *locate(char *mounts, enum tree tree, const char *path) {
    char *folder = NULL;
    for (const char *line; (line = strsep(&mounts, "\n"));) {
        char *found = locate_in_mount(line, tree, path);
        if (found) { /* the last one wins, since it may cover the others */
            free(folder);
            folder = found;
        }
    }
    return folder;
}

char *hierarchy_own_cgroup(enum tree tree, struct wb_error *err) {
    AUTO_BUFFER struct buffer memberships = { 0 };
    AUTO_BUFFER struct buffer mounts = { 0 };
    if (file_read(AT_FDCWD, "/proc/self/cgroup", MAX_TABLE_BYTES, &memberships) < 0 ||
        file_read(AT_FDCWD, "/proc/self/mountinfo", MAX_TABLE_BYTES, &mounts) < 0) {
        wb_fail_errno(err, "read this process's cgroups from /proc");
        return NULL;
    }
    const char *path = find_membership(memberships.data, tree);
    char *folder = path ? locate(mounts.data, tree, path) : NULL;
    if (!folder)
        wb_fail(err, path || tree == TREE_UNIFIED ? WB_UNSUPPORTED : WB_NOT_FOUND,
                "the %s cgroup tree is not mounted: mount it beneath /sys/fs/cgroup, or boot with "
                "systemd.unified_cgroup_hierarchy=1",
                hierarchy_controllers[tree]);
    return folder;
}
