/* bounds.h: how large an image may be. docs/images.md has the same list. */
#pragma once

#include "base/units.h"

#define IMAGE_MAX_DOCUMENT (8 * MIB) /* an index, a manifest or a config */
#define IMAGE_MAX_ENV (256 * KIB)
#define IMAGE_MAX_NESTING 4 /* of indexes in indexes, and of links in an archive */

#define LAYER_MAX_BYTES (256 * GIB) /* packed or not, and of any file in it */
#define LAYER_MAX_ENTRIES 2000000
#define LAYER_MAX_DEPTH 256
#define LAYER_MAX_HEADER (4 * MIB) /* of one entry, with its attributes and its map of holes */

#define BUNDLE_MAX_MEMBERS 20000
#define BUNDLE_MAX_DOCUMENTS (64 * MIB)

/* Left free on the disk, or a twentieth of it if that is less. */
#define SPARE_BYTES GIB
#define SPARE_INODES 20000
