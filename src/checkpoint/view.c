#include "checkpoint/view.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <uthash.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "checkpoint/output.h"
#include "checkpoint/resolve.h"

#define MAX_STAND_IN_BYTES MIB /* past this, further names of such files are packed as copies */

/* A file whose first name lies outside the packed folder, and the name that it was packed under. */
struct stand_in {
    char *target, *name;
    UT_hash_handle hh;
};

struct view {
    const char *asked;
    struct destination place; /* where that leads */
    struct cursor walk, lookup;
    struct output output;
    struct stand_in *stand_ins;
    size_t stand_in_bytes;
};

static void view_done(struct view *view) {
    cursor_done(&view->walk);
    cursor_done(&view->lookup);
    output_done(&view->output);
    struct stand_in *stand_in = view->stand_ins;
    HASH_CLEAR(hh, view->stand_ins);
    for (struct stand_in *next; stand_in; stand_in = next) {
        next = stand_in->hh.next;
        free(stand_in->target);
        free(stand_in->name);
        free(stand_in);
    }
}

/* Writes the items from where the cursor is, just as they are. */
static int copy_until(struct view *view, struct cursor *cursor, struct key end,
                      struct wb_error *err) {
    const struct item *item;
    int more;
    while ((more = cursor_next(cursor, end, &item, err)) > 0)
        if ((item->key.part == 0 && output_entry(&view->output, &item->entry, err) < 0) ||
            output_contents(&view->output, item, err) < 0)
            return -1;
    return more;
}

static int write_volume(struct view *view, struct wb_error *err) {
    char room[ENTRY_MAX_PATH + 2];
    const char *last_root = entry_volume_roots[COUNT_OF(entry_volume_roots) - 1].path;
    return copy_until(view, &view->walk, key_beyond(room, last_root), err);
}

static int write_file(struct view *view, struct wb_error *err) {
    const struct destination *place = &view->place;
    if (place->type != ENTRY_FILE)
        return resolve_refuse(err, WB_INVALID, view->asked,
                              place->type == ENTRY_DIR
                                  ? "is a folder, not a file"
                                  : "is a FIFO, a socket or a device, not a file");
    if (!(place->mode & S_IRUSR))
        return resolve_fail(err, view->asked, EACCES);
    if (cursor_seek(&view->walk, (struct key){ .path = place->path }, err) < 0)
        return -1;
    return copy_until(view, &view->walk, (struct key){ place->path, UINT64_MAX }, err);
}

static bool is_readable(enum entry_type type, mode_t mode) {
    mode_t needed = type == ENTRY_DIR ? S_IRUSR | S_IXUSR : type == ENTRY_FILE ? S_IRUSR : 0;
    return (mode & needed) == needed;
}

/* Moves to the first item in the folder. */
static int enter_folder(struct view *view, struct wb_error *err) {
    const struct destination *place = &view->place;
    if (place->type != ENTRY_DIR)
        return resolve_fail(err, view->asked, ENOTDIR);
    if (!is_readable(place->type, place->mode))
        return resolve_fail(err, view->asked, EACCES);
    return cursor_seek(&view->walk, (struct key){ place->path, UINT64_MAX }, err);
}

static const char *relative(const struct view *view, const char *path) {
    return path + strlen(view->place.path) + 1;
}

/* An entry as list and pack give it. */
static int describe(struct view *view, struct entry entry, const char *name, struct wb_error *err) {
    entry.path = name;
    entry.xattrs_size = 0;
    if (entry.type == ENTRY_SYMLINK)
        entry.size = strlen(entry.target);
    return output_entry(&view->output, &entry, err);
}

static int list_entry(struct view *view, const struct item *item, struct wb_error *err) {
    const char *name = relative(view, item->key.path);
    int found = item->entry.type == ENTRY_HARDLINK
                    ? resolve_hard_link(&view->lookup, item->entry.target, &item, err)
                    : 1;
    return found <= 0 ? found : describe(view, item->entry, name, err);
}

static int write_listing(struct view *view, struct wb_error *err) {
    char end_room[ENTRY_MAX_PATH + 2], room[ENTRY_MAX_PATH + 2];
    struct key end = key_beyond(end_room, view->place.path);
    if (enter_folder(view, err) < 0)
        return -1;
    const struct item *item;
    int more;
    for (size_t count = 1; (more = cursor_next(&view->walk, end, &item, err)) > 0; count++) {
        if (count > ENTRY_MAX_LISTED)
            return wb_fail(err, WB_TOO_LARGE, "%.300s: has more than the %d entries of a listing",
                           view->asked, ENTRY_MAX_LISTED);
        if (list_entry(view, item, err) < 0 ||
            cursor_seek(&view->walk, key_beyond(room, item->key.path), err) < 0)
            return -1;
    }
    return more;
}

static int pack_item(struct view *view, const struct item *item, const char *name,
                     struct wb_error *err) {
    if (item->key.part == 0 && !is_readable(item->entry.type, item->entry.mode))
        return resolve_fail(err, name, EACCES);
    if (item->key.part == 0 && describe(view, item->entry, name, err) < 0)
        return -1;
    return output_contents(&view->output, item, err);
}

static void add_stand_in(struct view *view, const char *target, const char *name) {
    if (view->stand_in_bytes >= MAX_STAND_IN_BYTES)
        return;
    struct stand_in *stand_in = NEW(struct stand_in);
    stand_in->target = xstrdup(target);
    stand_in->name = xstrdup(name);
    HASH_ADD_STR(view->stand_ins, target, stand_in);
    view->stand_in_bytes += sizeof *stand_in + strlen(target) + strlen(name);
}

/* Packs, under `name`, the file that a hard link shares. */
static int pack_stand_in(struct view *view, const char *target, const char *name,
                         struct wb_error *err) {
    const struct item *item;
    int found = resolve_hard_link(&view->lookup, target, &item, err);
    if (found <= 0)
        return found;
    add_stand_in(view, target, name);
    if (pack_item(view, item, name, err) < 0)
        return -1;
    return copy_until(view, &view->lookup, (struct key){ target, UINT64_MAX }, err);
}

static int pack_hard_link(struct view *view, struct entry link, const char *name,
                          struct wb_error *err) {
    const struct stand_in *stand_in;
    HASH_FIND_STR(view->stand_ins, link.target, stand_in);
    if (stand_in)
        link.target = stand_in->name;
    else if (path_is_within(link.target, view->place.path) &&
             !text_equal(link.target, view->place.path))
        link.target = relative(view, link.target);
    else
        return pack_stand_in(view, link.target, name, err);
    return describe(view, link, name, err);
}

static int write_archive(struct view *view, struct wb_error *err) {
    char room[ENTRY_MAX_PATH + 2];
    struct key end = key_beyond(room, view->place.path);
    if (enter_folder(view, err) < 0)
        return -1;
    const struct item *item;
    int more;
    while ((more = cursor_next(&view->walk, end, &item, err)) > 0) {
        const char *name = relative(view, item->key.path);
        int result = item->entry.type == ENTRY_HARDLINK
                         ? pack_hard_link(view, item->entry, name, err)
                         : pack_item(view, item, name, err);
        if (result < 0)
            return -1;
    }
    return more;
}

static int (*const writers[])(struct view *view, struct wb_error *err) = {
    [CHECKPOINT_VOLUME] = write_volume,
    [CHECKPOINT_GET] = write_file,
    [CHECKPOINT_LIST] = write_listing,
    [CHECKPOINT_PACK] = write_archive,
};

/* A client may be slow, and the session may let go of the tree meanwhile. */
static int hold_and_resolve(struct view *view, const char *root, struct wb_error *err) {
    AUTO_BUFFER struct buffer marks = { 0 };
    if (*root && depot_hold(view->walk.depot, root, &marks, err) < 0)
        return -1;
    if (cursor_open(&view->lookup, root, err) < 0)
        return -1;
    return resolve_path(&view->lookup, view->asked, &view->place, err);
}

int view_write(struct depot *depot, const char *root, enum checkpoint_view kind, const char *path,
               struct entry_writer sink, struct wb_error *err) {
    __attribute__((cleanup(view_done))) struct view view = {
        .asked = path,
        .walk = { .depot = depot,
                  .reads_ahead = kind == CHECKPOINT_VOLUME || kind == CHECKPOINT_PACK },
        .lookup.depot = depot,
        .output = { .depot = depot, .writer = sink, .raw = kind == CHECKPOINT_GET },
    };
    if (kind != CHECKPOINT_VOLUME && hold_and_resolve(&view, root, err) < 0)
        return -1;
    if (cursor_open(&view.walk, root, err) < 0 || writers[kind](&view, err) < 0)
        return -1;
    return output_finish(&view.output, err);
}
