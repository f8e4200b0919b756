/* quiet.h: waiting until one sample can no longer disturb the next. */
#pragma once

#include "support/daemon.h"

/* Waits until the pools have been refilled. The slow pool only has to hold a member. */
void await_pools(const struct daemon *daemon);
/* Waits until the daemon and its descendants have also stopped using the CPU. */
void await_quiet(const struct daemon *daemon);
/* Only the second of those, for any process. It gives up after half a second. */
void await_idle_processes(pid_t root);
/* Waits until the slow pool is full too, and returns the members of all pools. */
size_t await_full(const struct daemon *daemon);
