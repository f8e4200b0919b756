/* unpack.h: a layer's tar becomes a folder for overlayfs. */
#pragma once

#include "image/flow.h"

/* `top` is empty and private, and is left for the caller to sync, or to remove after a failure. */
int layer_unpack(struct flow *tar, int top, uid_t first_id, const struct wb_fetch *fetch,
                 struct wb_error *err);
