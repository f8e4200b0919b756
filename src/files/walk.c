#include "files/walk.h"

#include <errno.h>
#include <string.h>

#include "files/operations.h"

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void tree_release(FTS **tree) {
    if (*tree)
        (void)fts_close(*tree);
}

int walk(const char *root, int options,
         int (*visit)(const FTSENT *node, void *data, struct wb_error *err), void *data,
         struct wb_error *err) {
    char *roots[] = { (char *)root, NULL };
    __attribute__((cleanup(tree_release))) FTS *tree =
        fts_open(roots, FTS_PHYSICAL | options, by_name);
    if (!tree)
        return path_fail(err, root);
    for (FTSENT *node; (errno = 0, node = fts_read(tree));) {
        /* Not fts_info: a folder that cannot be entered comes back looking empty. */
        errno = node->fts_errno;
        if (errno && errno != ENOENT)
            return path_fail(err, node->fts_path);
        int verdict = errno ? 0 : visit(node, data, err);
        if (verdict < 0)
            return -1;
        if (verdict == WALK_AROUND)
            (void)fts_set(tree, node, FTS_SKIP);
    }
    return errno ? path_fail(err, root) : 0;
}
