#include "agent/sink.h"

#include <errno.h>
#include <unistd.h>
#include <utlist.h>

#include "agent/poller.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"

#define MAX_SINKS 2048
/* The agent is outside the CPU cap, so it must not keep pace with a flood. */
#define REST_MS 5

static struct sink {
    struct port port;
    struct sink *prev, *next;
} * sinks;
static size_t sink_count;
static uint64_t rest_until_ms;

static void sink_free(struct sink *sink) {
    DL_DELETE(sinks, sink);
    sink_count--;
    fd_release(&sink->port.fd);
    free(sink);
}

void sink_add(int fd) {
    if (sink_count == MAX_SINKS)
        sink_free(sinks);
    struct sink *sink = NEW(struct sink);
    sink->port.fd = fd;
    DL_APPEND(sinks, sink);
    sink_count++;
}

void sinks_watch(void) {
    if (sinks && clock_steady_ms() < rest_until_ms) {
        poller_wake_at(rest_until_ms);
        return;
    }
    struct sink *sink;
    DL_FOREACH(sinks, sink)
        poller_watch(&sink->port, POLLIN);
}

void sinks_advance(void) {
    static char waste[64 * 1024];
    struct sink *sink, *next;
    DL_FOREACH_SAFE(sinks, sink, next) {
        if (!sink->port.ready)
            continue;
        sink->port.ready = false;
        rest_until_ms = clock_steady_ms() + REST_MS;
        ssize_t got = read(sink->port.fd, waste, sizeof waste);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            sink_free(sink);
    }
}
