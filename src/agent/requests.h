/* requests.h: what the owner can ask. */
#pragma once

#include "wire/frame.h"

/* Acts on a frame and appends any answer to `out`. A malformed one has its payload marked failed.
 */
void request_serve(struct buffer *out, struct frame *frame);
/* Closes every channel, when their owner has gone. */
void requests_cancel(void);
