/* site.h: the folder in which a layer is being built, from names that are hostile.
 *
 * The kernel resolves a parent as if the top were the root, so no link leads out. The last part of
 * a name is never followed. Folders stay open to their maker until `site_finish`. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "image/disk.h"

#define SITE_OPAQUE "user.overlay.opaque"

/* How a file is to look, in the image's terms. */
struct look {
    mode_t mode;
    int64_t uid, gid;
    struct timespec mtime;
};

/* Set the first three fields. Nobody else may write beneath `disk.fd`, which is the top. */
struct site {
    struct disk disk;
    uid_t first_id;
    const struct wb_fetch *fetch;
    size_t entry_count;
    struct folder_look *folders;
};

void site_done(struct site *site);
#define AUTO_SITE __attribute__((cleanup(site_done)))

/* Where a name leads. */
struct spot {
    int parent;
    const char *name; /* "" for the top */
    char path[PATH_MAX];
};

void spot_done(struct spot *spot);
#define AUTO_SPOT __attribute__((cleanup(spot_done)))

/* Both need `spot_done` even if they fail. The second makes the parents that are missing. */
int site_find(struct site *site, const char *path, struct spot *spot, struct wb_error *err);
int site_prepare(struct site *site, const char *path, struct spot *spot, struct wb_error *err);

/* Keeps a folder that is there, and replaces anything else. */
int site_make_folder(struct site *site, int parent, const char *name, const struct look *look,
                     struct wb_error *err);
/* Hides what lower layers have in this folder, which may be ".". */
int site_make_opaque(int parent, const char *name, struct wb_error *err);
/* For what has just been made, and is no folder. `fd` is the thing itself, or -1. */
int site_dress(const struct site *site, const struct spot *spot, int fd, const struct look *look,
               struct wb_error *err);
int site_finish(struct site *site, struct wb_error *err);
