/* view.h: writes a stored tree, or a part of it, in one of the forms of checkpoint.h. It blocks. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/depot.h"

/* Only the first two fields of `sink` are used. */
int view_write(struct depot *depot, const char *root, enum checkpoint_view kind, const char *path,
               struct entry_writer sink, struct wb_error *err);
