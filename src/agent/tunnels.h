/* tunnels.h: carries the workload's connections to the owner and back. */
#pragma once

#include <warmbox/error.h>

#include "wire/frame.h"

size_t tunnels_count(void);
bool tunnels_have_room(void);
int tunnels_check_room_to_dial(struct wb_error *err);
/* From now on the socket ends in a reset, also if the agent dies, unless it is closed on purpose.
 */
int tunnel_prepare(int socket);
/* These need room, and take a socket that is prepared and non-blocking. The second gives the
 * tunnel's channel. */
void tunnel_open(struct buffer *out, int socket, const char *host, uint16_t port);
uint32_t tunnel_open_dialled(int socket);
/* Takes a frame on a tunnel's channel. */
void tunnel_receive(struct buffer *out, struct frame *frame);
/* Resets every connection. */
void tunnels_close(void);

/* `out` may be NULL while there is no tunnel. */
void tunnels_watch(const struct buffer *out);
void tunnels_advance(struct buffer *out);
