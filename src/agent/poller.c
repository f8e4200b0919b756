#include "agent/poller.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

static struct {
    struct pollfd *fds;
    struct port **ports;
    size_t count, capacity;
    uint64_t wake_at_ms;
} poller = { .wake_at_ms = NEVER };

void poller_watch(struct port *port, short events) {
    if (port->fd < 0)
        return;
    if (poller.count == poller.capacity) {
        poller.capacity = poller.capacity * 2 + 16;
        poller.fds = xrealloc(poller.fds, poller.capacity * sizeof(struct pollfd));
        poller.ports = xrealloc(poller.ports, poller.capacity * sizeof(struct port *));
    }
    poller.fds[poller.count] = (struct pollfd){ .fd = port->fd, .events = events };
    poller.ports[poller.count++] = port;
}

void poller_wake_at(uint64_t steady_ms) {
    poller.wake_at_ms = MIN(poller.wake_at_ms, steady_ms);
}

void poller_wait(void) {
    /* poll's own clock stops while the host sleeps, so no single wait may be long. */
    uint64_t timeout_ms = clock_until(clock_steady_ms(), poller.wake_at_ms);
    (void)poll(poller.fds, poller.count, (int)MIN(timeout_ms, MINUTE_MS));
    for (size_t i = 0; i < poller.count; i++)
        poller.ports[i]->ready = poller.fds[i].revents != 0;
    poller.count = 0;
    poller.wake_at_ms = NEVER;
}
