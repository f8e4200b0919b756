#include "image/descent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"

static int unreadable(const struct descent *descent, struct wb_error *err) {
    return wb_fail_errno(err, "cannot read /%.300s", descent->path);
}

static int too_deep(const struct descent *descent, struct wb_error *err) {
    return wb_fail(err, WB_TOO_LARGE, "/%.200s: a path may have %d parts and %d bytes",
                   descent->path, LAYER_MAX_DEPTH, PATH_MAX - 1);
}

static int enter(struct descent *descent, int parent, const char *name, struct wb_error *err) {
    if (descent->depth == COUNT_OF(descent->levels))
        return too_deep(descent, err);
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return unreadable(descent, err);
    (void)fd_take(&fd);
    descent->levels[descent->depth].listing = listing;
    descent->levels[descent->depth++].path_length = strlen(descent->path);
    return 0;
}

int descent_begin(struct descent *descent, int top, struct wb_error *err) {
    *descent = (struct descent){ 0 };
    return enter(descent, top, ".", err);
}

static const char *next_name(DIR *listing) {
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(listing);
    } while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")));
    return entry ? entry->d_name : NULL;
}

static int arrive(struct descent *descent, size_t length, struct wb_error *err) {
    size_t room = sizeof descent->path - length;
    if ((size_t)snprintf(descent->path + length, room, "%s%s", length ? "/" : "", descent->name) >=
        room)
        return too_deep(descent, err);
    if (statx(descent->folder, descent->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS, &descent->status) < 0)
        return unreadable(descent, err);
    if (!S_ISDIR(descent->status.stx_mode) || descent_at_mount(descent))
        return 0;
    return enter(descent, descent->folder, descent->name, err);
}

int descent_step(struct descent *descent, struct wb_error *err) {
    if (descent->leaving)
        (void)closedir(descent->levels[--descent->depth].listing);
    descent->leaving = false;
    if (descent->depth == 0)
        return 0;
    DIR *listing = descent->levels[descent->depth - 1].listing;
    size_t length = descent->levels[descent->depth - 1].path_length;
    descent->path[length] = '\0';
    descent->folder = dirfd(listing);
    descent->name = next_name(listing);
    descent->leaving = !descent->name;
    if (descent->leaving)
        return errno ? unreadable(descent, err) : 1;
    return arrive(descent, length, err) < 0 ? -1 : 1;
}

void descent_done(struct descent *descent) {
    while (descent->depth > 0)
        (void)closedir(descent->levels[--descent->depth].listing);
}
