#include "checkpoint/resolve.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_LINK_HOPS 40 /* as in the kernel */

struct walk {
    struct cursor *cursor;
    const char *asked;
    struct buffer rest; /* what is still to be followed */
    struct destination *place;
    int hops;
};

int resolve_refuse(struct wb_error *err, enum wb_code code, const char *path, const char *reason) {
    enum { SHOWN = 300 }; /* leaves room for the reason */
    (void)wb_fail(err, code, "%.*s%s: %s", SHOWN, path, strlen(path) > SHOWN ? "..." : "", reason);
    return -1;
}

int resolve_fail(struct wb_error *err, const char *path, int cause) {
    enum wb_code code = cause == ENOENT   ? WB_NOT_FOUND
                        : cause == EACCES ? WB_FORBIDDEN
                                          : WB_INVALID;
    return resolve_refuse(err, code, path, strerrordesc_np(cause));
}

int resolve_hard_link(struct cursor *cursor, const char *target, const struct item **item,
                      struct wb_error *err) {
    char path[ENTRY_MAX_PATH + 1];
    TEXT_COPY(path, target); /* it may lie in a node that the cursor is about to leave */
    int found = cursor_find(cursor, path, item, err);
    return found <= 0 ? found
                      : (*item)->entry.type != ENTRY_DIR && (*item)->entry.type != ENTRY_HARDLINK;
}

static int outside(const struct walk *walk, struct wb_error *err) {
    return resolve_refuse(err, WB_NOT_FOUND, walk->asked,
                          "is not in the checkpoint, which holds /workspace, /home/user and /tmp");
}

static bool leads_to_volume(const char *path) {
    for (size_t i = 0; i < COUNT_OF(entry_volume_roots); i++)
        if (!*path || path_is_within(entry_volume_roots[i].path, path))
            return true;
    return false;
}

static void go_up(struct destination *place) {
    char *slash = strrchr(place->path, '/');
    *(slash ? slash : place->path) = '\0';
    place->type = ENTRY_DIR;
    place->mode = S_IRWXU; /* we came through it */
}

static int follow_symlink(struct walk *walk, const char *target, struct wb_error *err) {
    if (++walk->hops > MAX_LINK_HOPS)
        return resolve_fail(err, walk->asked, ELOOP);
    AUTO_BUFFER struct buffer after = buffer_take(&walk->rest);
    buffer_printf(&walk->rest, "%s%s", target, buffer_text(&after));
    go_up(walk->place);
    if (*target == '/')
        walk->place->path[0] = '\0';
    return 0;
}

/* Learns what is at the place's path. */
static int arrive(struct walk *walk, struct wb_error *err) {
    struct destination *place = walk->place;
    const struct item *item;
    int found = cursor_find(walk->cursor, place->path, &item, err);
    if (found > 0 && item->entry.type == ENTRY_HARDLINK)
        found = resolve_hard_link(walk->cursor, item->entry.target, &item, err);
    if (found < 0)
        return -1;
    if (found && item->entry.type == ENTRY_SYMLINK)
        return follow_symlink(walk, item->entry.target, err);
    if (!found && !leads_to_volume(place->path))
        return volume_root_of(place->path) ? resolve_fail(err, walk->asked, ENOENT)
                                           : outside(walk, err);
    place->type = found ? item->entry.type : ENTRY_DIR;
    place->mode = found ? item->entry.mode : S_IRWXU;
    if (found)
        TEXT_COPY(place->path, item->entry.path);
    return 0;
}

/* Takes the next name, which may be empty after a final slash. */
static int step(struct walk *walk, struct wb_error *err) {
    struct destination *place = walk->place;
    buffer_consume(&walk->rest, strspn(walk->rest.data, "/"));
    size_t length = strcspn(walk->rest.data, "/"), used = strlen(place->path);
    AUTO_FREE char *name = xstrndup(walk->rest.data, length);
    buffer_consume(&walk->rest, length);
    if (place->type != ENTRY_DIR)
        return resolve_fail(err, walk->asked, ENOTDIR);
    if (length > 0 && !(place->mode & S_IXUSR))
        return resolve_fail(err, walk->asked, EACCES);
    if (length > NAME_MAX || used + 1 + length > ENTRY_MAX_PATH)
        return resolve_fail(err, walk->asked, ENAMETOOLONG);
    if (text_equal(name, ".."))
        go_up(place);
    else if (length > 0 && !text_equal(name, "."))
        (void)stpcpy(stpcpy(place->path + used, used ? "/" : ""), name);
    return arrive(walk, err);
}

int resolve_path(struct cursor *cursor, const char *path, struct destination *place,
                 struct wb_error *err) {
    *place = (struct destination){ .type = ENTRY_DIR, .mode = S_IRWXU };
    struct walk walk = { .cursor = cursor, .asked = path, .place = place };
    buffer_printf(&walk.rest, "%s%s", *path == '/' ? "" : "/workspace/", path);
    int result = strlen(path) > ENTRY_MAX_PATH ? resolve_fail(err, path, ENAMETOOLONG) : 0;
    while (result == 0 && walk.rest.size > 0)
        result = step(&walk, err);
    buffer_done(&walk.rest);
    return result == 0 && !volume_root_of(place->path) ? outside(&walk, err) : result;
}
