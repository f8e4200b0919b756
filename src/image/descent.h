/* descent.h: steps through a tree. It follows no link, and enters no mount. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include <warmbox/error.h>

#include "image/bounds.h"

struct descent {
    /* Each step is either an entry of `folder`, or the leaving of `folder` after all that is in it.
     * The top is left too. */
    bool leaving;
    int folder;
    const char *name;    /* these three are of an entry */
    char path[PATH_MAX]; /* from the top */
    struct statx status;

    size_t depth; /* private from here */
    struct {
        DIR *listing;
        size_t path_length;
    } levels[LAYER_MAX_DEPTH + 1];
};

/* Needs `descent_done` even if it fails. */
int descent_begin(struct descent *descent, int top, struct wb_error *err);
/* Returns 1, 0 at the end, or -1. */
int descent_step(struct descent *descent, struct wb_error *err);
void descent_done(struct descent *descent);
#define AUTO_DESCENT __attribute__((cleanup(descent_done)))

static inline bool descent_at_mount(const struct descent *descent) {
    return descent->status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}
