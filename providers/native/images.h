/* images.h: the provider's cache of images, and which of them its sandboxes use. It all blocks. */
#pragma once

#include "image/cache.h"
#include "providers/host/host.h"

#define IMAGES_FOLDER "images" /* the cache's name in the provider's folder */
#define IMAGES_UPPER "upper"   /* in a sandbox's folder: what its setup has changed */

/* For a builder: notes in the sandbox's folder `dir` that it uses the image, and appends the names
 * of its layers. `folder` is the provider's. */
int images_use(int folder, int dir, const char *id, struct strings *layers, struct wb_error *err);

/* The provider's operations. */
int images_fetch(const struct host *host, struct wb_fetch *fetch, struct wb_image *image,
                 struct wb_error *err);
int images_commit(const struct host *host, const char *sandbox_id, const char *recipe,
                  struct wb_image *image, struct wb_error *err);
int images_collect(const struct host *host, const struct strings *kept, struct wb_error *err);
