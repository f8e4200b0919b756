/* walk.h: visits a tree in the order of its names, and never follows a link. */
#pragma once

#include <fts.h>

#include <warmbox/error.h>

/* What a visit returns in place of 0, to leave out what is in the folder. */
#define WALK_AROUND 1

/* A folder is visited before its contents (FTS_D) and after them (FTS_DP). What vanishes meanwhile
 * is passed over. The working directory follows the walk, so `fts_accpath` reaches a node at any
 * depth, up to some 32 KiB of path, where fts gives up. `options` adds to those of fts_open. */
int walk(const char *root, int options,
         int (*visit)(const FTSENT *node, void *data, struct wb_error *err), void *data,
         struct wb_error *err);
