/* image.h: what a sandbox's root is made from. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/strings.h"

#define WB_DIGEST_SIZE 72 /* "sha256:", 64 hex digits and a NUL */

/* An image that a provider holds, ready for sandboxes. Its `env` is the caller's to release. */
struct wb_image {
    char id[WB_DIGEST_SIZE];     /* the provider's own name for it; other contents, another id */
    char digest[WB_DIGEST_SIZE]; /* of the config of the image that it began as; "" for none */
    struct strings env;          /* "NAME=value", as the image has it */
    bool is_set_up;              /* it has the layer of the recipe */
};

struct image_name;
struct registry_config;

/* The getting of one image. The caller's thread and the provider's share the last three fields. */
struct wb_fetch {
    const struct image_name *name;          /* IMAGE_NONE stands for the host's /usr */
    const struct registry_config *registry; /* the settings for its host, or NULL */
    bool refresh;                           /* ask the registry, even about a name that is cached */
    const char *recipe;                     /* 64 hex digits that stand for a `setup`, or NULL */

    atomic_bool abandoned; /* asks for a prompt end, which is then WB_UNAVAILABLE */
    _Atomic uint64_t done_bytes, total_bytes;
};
