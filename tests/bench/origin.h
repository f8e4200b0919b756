/* origin.h: an HTTPS server that sends faster than curl receives, one connection at a time.
 *
 * GET /plain/SIZE gives SIZE bytes to a request that has no Authorization, and GET /keyed/SIZE to
 * one that has ORIGIN_SECRET. So a figure is never that of the wrong way through the proxy. */
#pragma once

#include <sys/types.h>

#define ORIGIN_SECRET "a-dummy-secret-for-the-benchmark"

/* Returns once port 443 of the IPv4 `address` listens. `pem_file` has the certificate and key. The
 * server is a child process, which the caller kills. */
pid_t origin_start(const char *address, const char *pem_file);
