/* glimpse.h: what is seen of a file, as a frame on channel 0 whose type is the occasion. */
#pragma once

#include <sys/types.h>

#include "wire/frame.h"

#define GLIMPSE_MAX_BYTES ((size_t)256 * 1024)

/* The numbers cross the wire: only append. */
enum occasion {
    SEEN_AS_ASKED,
    SEEN_WATCHING, /* no file: later changes will be told */
    SEEN_CREATED,
    SEEN_WRITTEN,
    SEEN_REMOVED,
    SEEN_MOVED_AWAY,
    SEEN_ATTRIBUTES_SET,
    SEEN_COUNT
};

struct glimpse {
    enum occasion occasion;
    const char *path; /* relative to the one that was asked about */
    mode_t mode; /* with the type, which for a link is its target's; 0 if nothing else is set */
    uint64_t size;
    int64_t mtime_ns;
    const char *owner, *group;
    const char *target;   /* of a link, or "" */
    struct reader xattrs; /* as an entry holds them */
};

void glimpse_put(struct buffer *out, const struct glimpse *glimpse);
/* As frame_peek. The strings point into `in`. */
long glimpse_peek(const struct buffer *in, struct glimpse *glimpse);
