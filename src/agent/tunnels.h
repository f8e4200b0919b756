/* tunnels.h: carries the workload's connections to the owner and back. */
#pragma once

#include "wire/frame.h"

size_t tunnels_count(void);
/* Takes the socket, which is non-blocking and set to reset when it is closed. Fewer than
 * TUNNEL_MAX_OPEN must be open. */
void tunnel_open(struct buffer *out, int socket, const char *host, uint16_t port);
/* Takes a frame on a tunnel's channel. */
void tunnel_receive(struct buffer *out, struct frame *frame);
/* Resets every connection. */
void tunnels_close(void);

/* `out` may be NULL while there is no tunnel. */
void tunnels_watch(const struct buffer *out);
void tunnels_advance(struct buffer *out);
