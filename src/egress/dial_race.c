#include "egress/dial_race.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "loop/timer.h"

#define HEAD_START_MS 250
#define MAX_OF_A_FAMILY 4 /* so that a family which does not work soon gives way to the other */

struct attempt {
    uv_poll_t poll;
    int socket;
    struct race *race;
    size_t lane;
};

struct lane {
    struct address address;
    struct attempt *attempt; /* while it is connecting */
};

struct race {
    uv_loop_t *loop;
    struct timer *timer;
    struct lane lanes[2 * MAX_OF_A_FAMILY];
    size_t count, started, failed;
    uint16_t port;
    int failure; /* the first errno */
    void (*done)(void *data, const struct race_result *result);
    void *data;
};

static void on_closed(uv_handle_t *poll) {
    free(poll->data);
}

/* Returns its socket, or -1 if it has none. */
static int lane_stop(struct lane *lane) {
    struct attempt *attempt = lane->attempt;
    if (!attempt)
        return -1;
    lane->attempt = NULL;
    uv_close((uv_handle_t *)&attempt->poll, on_closed);
    return attempt->socket;
}

void race_cancel(struct race *race) {
    if (!race)
        return;
    for (size_t i = 0; i < race->started; i++)
        fd_release(&(int){ lane_stop(&race->lanes[i]) });
    timer_free(race->timer);
    free(race);
}

static void finish(struct race *race, const struct race_result *result) {
    struct race finished = *race;
    race_cancel(race);
    finished.done(finished.data, result);
}

static void note_failure(struct race *race, int cause) {
    race->failure = race->failure ? race->failure : cause;
    race->failed++;
    timer_set(race->timer, 0);
}

static void on_settled(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events; /* only the socket says why it failed */
    const struct attempt *attempt = poll->data;
    struct race *race = attempt->race;
    struct lane *lane = &race->lanes[attempt->lane];
    AUTO_FD int socket = lane_stop(lane);
    int cause = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof cause });
    if (cause)
        note_failure(race, cause);
    else
        finish(race, &(struct race_result){ .socket = fd_take(&socket), .address = lane->address });
}

static int start_connecting(const struct address *address, uint16_t port) {
    struct sockaddr_storage peer;
    socklen_t size = address_to_socket(address, port, &peer);
    AUTO_FD int fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&peer, size) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

static void start_next(struct race *race) {
    size_t lane = race->started++;
    int socket = start_connecting(&race->lanes[lane].address, race->port);
    if (socket < 0) {
        note_failure(race, errno);
        return;
    }
    struct attempt *attempt = race->lanes[lane].attempt = NEW(struct attempt);
    *attempt = (struct attempt){ .socket = socket, .race = race, .lane = lane };
    if (uv_poll_init_socket(race->loop, &attempt->poll, socket) < 0)
        abort();
    attempt->poll.data = attempt;
    (void)uv_poll_start(&attempt->poll, UV_WRITABLE, on_settled);
    timer_set(race->timer, HEAD_START_MS);
}

static void on_timer(void *data) {
    struct race *race = data;
    if (race->started < race->count) {
        start_next(race);
    } else if (race->failed == race->count) {
        struct race_result result = { .socket = -1 };
        (void)wb_fail(&result.error, WB_UPSTREAM, "%s", strerror(race->failure));
        finish(race, &result);
    }
}

struct race *race_begin(uv_loop_t *loop, const struct ranges *addresses, uint16_t port,
                        void (*done)(void *data, const struct race_result *result), void *data) {
    struct race *race = NEW(struct race);
    *race = (struct race){ .loop = loop, .port = port, .done = done, .data = data };
    race->timer = timer_new(loop, on_timer, race);
    size_t of_family[2] = { 0 };
    for (size_t i = 0; i < addresses->count; i++) {
        const struct address *address = &addresses->items[i].first;
        if (of_family[address_is_ipv4(address)]++ < MAX_OF_A_FAMILY)
            race->lanes[race->count++].address = *address;
    }
    start_next(race);
    return race;
}
