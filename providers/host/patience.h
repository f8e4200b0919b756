/* patience.h: bounded waiting, for threads and processes that may block. Deadlines are on the
 * steady clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Pauses before another try at something that has no event to wait for. False, with errno kept,
 * once the deadline has passed. */
bool patience_pause(uint64_t deadline_ms);
/* Whether the process has ended by the deadline. */
bool patience_await_exit(int pidfd, uint64_t deadline_ms);
