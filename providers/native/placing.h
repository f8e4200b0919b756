/* placing.h: puts grafts into a sandbox's root, which is the working directory, and masks them. */
#pragma once

#include "providers/native/graft.h"

struct placing {
    const struct grafts *grafts;
    int tmp;                      /* the root's own, beneath the volume's */
    int blank_file, blank_folder; /* the masks */
};

/* Makes the mount points, while the root is bare and writable. */
int placing_begin(struct placing *placing, const struct grafts *grafts, struct wb_error *err);
/* Once the root is read-only and has its volume. */
int placing_finish(const struct placing *placing, struct wb_error *err);
