#include "fuzz/drip.h"

#include <sys/param.h>

ssize_t drip_read(void *drip, char *bytes, size_t size, struct wb_error *err) {
    (void)err;
    struct drip *source = drip;
    struct input piece = take_bytes(&source->input, MIN(size, source->step));
    memcpy(bytes, piece.bytes, piece.size);
    return (ssize_t)piece.size;
}

int drip_write(void *drip, const char *bytes, size_t size, struct wb_error *err) {
    struct buffer *output = ((struct drip *)drip)->output;
    if (output->size + size > DRIP_MAX_OUTPUT)
        return wb_fail(err, WB_TOO_LARGE, "the output is too large to keep");
    buffer_append(output, bytes, size);
    return 0;
}
