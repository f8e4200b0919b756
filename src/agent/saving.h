/* saving.h: answers MSG_CHANGES. */
#pragma once

#include "wire/frame.h"

void saving_open(struct buffer *out, struct frame *request);
/* Returns whether the frame was for its channel. */
bool saving_receive(struct frame *frame);
void saving_close(void);

/* Between requests, it keeps up with the journal. */
void saving_watch(void);
void saving_advance(struct buffer *out);
