/* owner.h: the connection to the daemon that owns this sandbox.
 *
 * A newcomer becomes the owner by greeting with an epoch no lower than any before it. */
#pragma once

#include "base/buffer.h"

void owner_watch(void);
/* Accepts, reads, and serves requests. */
void owner_receive(void);
/* Where frames for the owner go; NULL while there is none. */
struct buffer *owner_outbox(void);
void owner_send(void);
