/* tcp.h: a connected socket as a stream. */
#pragma once

#include <uv.h>

#include "loop/stream.h"

/* Takes the socket, which is TCP or, in tests, one of a pair. What arrived before a reset is
 * delivered before `broken`. A reset shows only while the stream is read or written. */
struct stream *tcp_adopt(uv_loop_t *loop, int socket);
/* Lets go of this thread's closed streams that still wait for their peers, so that a loop which is
 * shutting down need not. */
void tcp_abandon_closed(void);
