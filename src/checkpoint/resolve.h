/* resolve.h: follows a path through a stored tree, as the kernel would for the files' owner. */
#pragma once

#include "checkpoint/cursor.h"

struct destination {
    char path[ENTRY_MAX_PATH + 1]; /* as it is in the tree; the first name, if there are several */
    enum entry_type type;          /* never a link */
    mode_t mode;
};

/* `path` is absolute or starts at /workspace. */
int resolve_path(struct cursor *cursor, const char *path, struct destination *place,
                 struct wb_error *err);
/* Returns 1 with the entry that a hard link shares, 0 if there is none, or -1. */
int resolve_hard_link(struct cursor *cursor, const char *target, const struct item **item,
                      struct wb_error *err);

/* These fail in the words of files/files.h. `cause` is an errno. */
int resolve_fail(struct wb_error *err, const char *path, int cause);
int resolve_refuse(struct wb_error *err, enum wb_code code, const char *path, const char *reason);
