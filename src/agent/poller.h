/* poller.h: the agent's one wait.
 *
 * Before each wait, every part names what it waits for; afterwards it looks at its own `ready`
 * flags. With no callbacks, nothing can be freed under an event that is still to be handled. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

struct port {
    int fd; /* -1 once closed */
    bool ready;
};

/* Does nothing for a closed port. */
void poller_watch(struct port *port, short events);
void poller_wake_at(uint64_t steady_ms);
/* Sets `ready` on each watched port, and forgets all that was asked. */
void poller_wait(void);
