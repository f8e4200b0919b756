#include "checkpoint/vetting.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

static int refuse(struct wb_error *err, const struct entry *change, const char *why) {
    return wb_fail(err, WB_INVALID, "the sandbox's changes cannot be saved: /%.300s %s",
                   change->path, why);
}

/* What is wrong with a change by itself, or NULL. */
static const char *fault_of(const struct entry *change) {
    const struct entry *root = volume_root_of(change->path);
    if (!root)
        return "is outside the volume";
    if (change->type == ENTRY_REMOVED)
        return NULL;
    if (text_equal(change->path, root->path))
        return change->type == ENTRY_DIR ? NULL : "must be a folder";
    if (change->type == ENTRY_OTHER)
        return "is a socket or a device";
    if (strlen(strrchr(change->path, '/') + 1) > NAME_MAX)
        return "has too long a name";
    if (change->type == ENTRY_HARDLINK &&
        (!volume_root_of(change->target) || entry_path_compare(change->target, change->path) >= 0))
        return "is a hard link to no earlier path";
    return NULL;
}

static bool is_in_order(const struct vetting *vetting, const struct entry *change) {
    int order = entry_path_compare(vetting->previous, change->path);
    return order < 0 ||
           (order == 0 && vetting->previous_was_removal && change->type != ENTRY_REMOVED);
}

/* Returns 1 if `path` is a folder once the changes so far are made, 0 if not, or -1. */
static int is_folder(struct vetting *vetting, const char *path, struct wb_error *err) {
    const struct entry *root = volume_root_of(path);
    if (!root || text_equal(path, root->path) || path_is_within(vetting->folder, path))
        return 1;
    if (path_is_within(path, vetting->cleared))
        return 0;
    const struct item *item;
    int found = cursor_find(&vetting->parent, path, &item, err);
    return found <= 0 ? found : item->entry.type == ENTRY_DIR;
}

static int vet_place(struct vetting *vetting, const struct entry *change, struct wb_error *err) {
    const char *slash = strrchr(change->path, '/');
    char above[ENTRY_MAX_PATH + 1];
    text_copy(above, slash ? (size_t)(slash - change->path) + 1 : 1, change->path);
    int result = is_folder(vetting, above, err);
    if (result <= 0)
        return result < 0 ? -1 : refuse(err, change, "is not in a folder");
    TEXT_COPY(vetting->folder, change->type == ENTRY_DIR ? change->path : above);
    return 0;
}

int vet_change(struct vetting *vetting, const struct entry *change, struct wb_error *err) {
    const char *fault = is_in_order(vetting, change) ? fault_of(change) : "is out of order";
    if (fault)
        return refuse(err, change, fault);
    if (change->type != ENTRY_REMOVED && vet_place(vetting, change, err) < 0)
        return -1;
    if (change->type != ENTRY_DIR && !path_is_within(change->path, vetting->cleared))
        TEXT_COPY(vetting->cleared, change->path);
    TEXT_COPY(vetting->previous, change->path);
    vetting->previous_was_removal = change->type == ENTRY_REMOVED;
    return 0;
}
