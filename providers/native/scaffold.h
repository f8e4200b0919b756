/* scaffold.h: the part of a sandbox's root that is generated, in the working directory.
 *
 * It is either the root itself or the top layer over an image. Every mount point is in it, so no
 * link of an image's is followed on the way to one. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

/* What every sandbox has. One of the next two completes it. */
int scaffold_begin(struct wb_error *err);
/* The rest of /etc, for a root of the host's software. */
int scaffold_fit_host(struct wb_error *err);
/* The accounts of the image that is mounted at `path`, with `user` among them. `stays_root` is for
 * a setup that has no other id to change to. */
int scaffold_fit_image(const char *path, bool stays_root, struct wb_error *err);
