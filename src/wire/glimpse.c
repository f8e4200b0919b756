#include "wire/glimpse.h"

void glimpse_put(struct buffer *out, const struct glimpse *glimpse) {
    size_t begun = frame_begin(out, 0, (uint8_t)glimpse->occasion);
    put_string(out, glimpse->path);
    put_number(out, glimpse->mode, 2);
    if (glimpse->mode) {
        put_number(out, glimpse->size, 8);
        put_number(out, (uint64_t)glimpse->mtime_ns, 8);
        put_string(out, glimpse->owner);
        put_string(out, glimpse->group);
        put_string(out, glimpse->target);
        put_number(out, glimpse->xattrs.left, 4);
        buffer_append(out, glimpse->xattrs.at, glimpse->xattrs.left);
    }
    frame_end(out, begun);
}

long glimpse_peek(const struct buffer *in, struct glimpse *glimpse) {
    struct frame frame;
    long size = frame_peek(in, GLIMPSE_MAX_BYTES, &frame);
    if (size <= 0)
        return size;
    struct reader *fields = &frame.payload;
    *glimpse = (struct glimpse){ .occasion = frame.type, .path = get_string(fields) };
    glimpse->mode = (mode_t)get_number(fields, 2);
    if (glimpse->mode) {
        glimpse->size = get_number(fields, 8);
        glimpse->mtime_ns = (int64_t)get_number(fields, 8);
        glimpse->owner = get_string(fields);
        glimpse->group = get_string(fields);
        glimpse->target = get_string(fields);
        glimpse->xattrs.left = get_number(fields, 4);
        glimpse->xattrs.at = fields->at;
    }
    bool sound = !fields->failed && frame.type < SEEN_COUNT &&
                 glimpse->xattrs.left <= fields->left && glimpse->size <= INT64_MAX;
    return sound ? size : -1;
}
