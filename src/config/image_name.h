/* image_name.h: where a template's `image` says that its image is. */
#pragma once

#include <limits.h>

#include <warmbox/error.h>
#include <warmbox/image.h>

#define IMAGE_DEFAULT_HOST "docker.io" /* what Docker means by a name with no host */
#define IMAGE_HOST_SIZE 264
#define IMAGE_TAG_SIZE 129

enum image_kind {
    IMAGE_NONE,
    IMAGE_REGISTRY,
    IMAGE_PATH, /* an OCI layout, a `docker save` or OCI archive, or a root folder */
};

/* It holds no pointer, so it can be copied. */
struct image_name {
    enum image_kind kind;
    char text[200]; /* as it was written, shortened if need be: for messages */
    union {
        struct {
            char host[IMAGE_HOST_SIZE];  /* in lower case, with its port if it has one */
            char repository[256];        /* with "library/" where Docker implies it */
            char tag[IMAGE_TAG_SIZE];    /* "" only beside a digest */
            char digest[WB_DIGEST_SIZE]; /* or "" */
        };
        struct {
            char path[PATH_MAX]; /* absolute */
            char choice[400];    /* the tag or name of one image among several there, or "" */
        };
    };
};

/* A relative path starts at `folder`. */
int image_name_parse(const char *text, const char *folder, struct image_name *name,
                     struct wb_error *err);
/* Reads a registry's host, as an image's name would have it. */
int image_host_parse(const char *text, char host[IMAGE_HOST_SIZE], struct wb_error *err);
/* The same for every spelling of one name: HOST/REPOSITORY[:TAG][@DIGEST], PATH[:CHOICE], or "".
 * The caller frees it. */
char *image_name_spell(const struct image_name *name);
