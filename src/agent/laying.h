/* laying.h: answers MSG_LAY. A file operation does the writing, under the workload's caps. */
#pragma once

#include "wire/frame.h"

void laying_open(struct buffer *out, struct frame *request);
/* Returns whether the frame was for its channel. */
bool laying_receive(struct frame *frame);
void laying_close(void);

void laying_watch(void);
void laying_advance(struct buffer *out);
