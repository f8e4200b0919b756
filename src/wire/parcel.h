/* parcel.h: a descriptor on its way through a Unix socket, with some bytes. Fails with errno. */
#pragma once

#include <stddef.h>

int parcel_send(int socket, int fd, const void *bytes, size_t size);
/* Returns the descriptor. EBADMSG unless it came with exactly `size` bytes. */
int parcel_receive(int socket, void *bytes, size_t size);
