/* export.h: an IMAGE_PATH image, for an engine that keeps images itself. Both calls block. */
#pragma once

#include <warmbox/error.h>
#include <warmbox/image.h>

/* A digest that changes when the image does. It reads no layer, and no file of a root folder. */
int image_fingerprint(struct wb_fetch *fetch, char print[WB_DIGEST_SIZE], struct wb_error *err);
/* Writes it to a file as `docker load` takes it, named `tag`. Every digest is verified. */
int image_export(struct wb_fetch *fetch, const char *tag, int fd, struct wb_error *err);
