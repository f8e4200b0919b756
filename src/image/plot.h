/* plot.h: the folder in which a layer is being built, from names that are hostile.
 *
 * The kernel resolves a parent as if the top were the root, so no link leads out. The last part of
 * a name is never followed. Folders stay open to their maker until `plot_finish`. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "image/disk.h"

#define PLOT_OPAQUE "user.overlay.opaque"

/* How a file is to look, in the image's terms. */
struct look {
    mode_t mode;
    int64_t uid, gid;
    struct timespec mtime;
};

/* Set the first three fields. Nobody else may write beneath `disk.fd`, which is the top. */
struct plot {
    struct disk disk;
    uid_t first_id;
    const struct wb_fetch *fetch;
    size_t entry_count;
    struct folder_look *folders;
};

void plot_done(struct plot *plot);
#define AUTO_PLOT __attribute__((cleanup(plot_done)))

/* Where a name leads. */
struct spot {
    int parent;
    const char *name; /* "" for the top */
    char path[PATH_MAX];
};

void spot_done(struct spot *spot);
#define AUTO_SPOT __attribute__((cleanup(spot_done)))

/* Both need `spot_done` even if they fail. The second makes the parents that are missing. */
int plot_find(struct plot *plot, const char *path, struct spot *spot, struct wb_error *err);
int plot_prepare(struct plot *plot, const char *path, struct spot *spot, struct wb_error *err);

/* Keeps a folder that is there, and replaces anything else. */
int plot_make_folder(struct plot *plot, int parent, const char *name, const struct look *look,
                     struct wb_error *err);
/* Hides what lower layers have in this folder, which may be ".". */
int plot_make_opaque(int parent, const char *name, struct wb_error *err);
/* For what has just been made, and is no folder. `fd` is the thing itself, or -1. */
int plot_dress(const struct plot *plot, const struct spot *spot, int fd, const struct look *look,
               struct wb_error *err);
int plot_finish(struct plot *plot, struct wb_error *err);
