/* dial.h: connects the owner to a server of the workload's. */
#pragma once

#include "wire/frame.h"

void dial_serve(struct buffer *out, struct frame *request);
