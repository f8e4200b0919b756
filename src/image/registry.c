/* registry.c: an image in a registry. */
#include "base/memory.h"
#include "image/origin.h"

static int describe(struct origin *origin, struct wb_error *err) {
    (void)origin;
    return wb_fail(err, WB_UNSUPPORTED, "registries cannot be read yet");
}

static void free_origin(struct origin *origin) {
    free(origin);
}

struct origin *registry_origin(struct wb_fetch *fetch) {
    static const struct origin_kind kind = { describe, NULL, free_origin };
    struct origin *origin = NEW(struct origin);
    origin->kind = &kind;
    origin->fetch = fetch;
    return origin;
}
