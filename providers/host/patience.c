#include "providers/host/patience.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"

bool patience_pause(uint64_t deadline_ms) {
    if (clock_steady_ms() >= deadline_ms)
        return false;
    (void)usleep(1000);
    return true;
}

static int ms_until(uint64_t deadline_ms) {
    uint64_t now_ms = clock_steady_ms();
    return deadline_ms > now_ms ? (int)(deadline_ms - now_ms) : 0;
}

bool patience_await_exit(int pidfd, uint64_t deadline_ms) {
    struct pollfd ended = { .fd = pidfd, .events = POLLIN };
    return TEMP_FAILURE_RETRY(poll(&ended, 1, ms_until(deadline_ms))) > 0;
}
