#include "providers/docker/streams.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/launch.h"

#define PATIENCE_S 60
#define PIECE_SIZE (64 * 1024)

struct head {
    uint8_t stream, unused[3];
    uint32_t size; /* big-endian */
};

static bool read_exactly(int fd, void *bytes, size_t size) {
    return fd_read_all(fd, bytes, size) == (ssize_t)size;
}

int streams_await_ready(int streams, struct wb_error *err) {
    const struct timeval patience = { .tv_sec = PATIENCE_S };
    struct head head;
    char said[300] = "";
    (void)setsockopt(streams, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (!read_exactly(streams, &head, sizeof head) ||
        !read_exactly(streams, said, MIN(be32toh(head.size), sizeof said - 1)))
        return wb_fail(err, WB_SYSTEM, "the agent ended at once, or was silent for %d s",
                       PATIENCE_S);
    if (text_equal(said, LAUNCH_READY))
        return 0;
    return wb_fail(err, WB_SYSTEM, "%.*s", (int)strcspn(said, "\r\n"), said);
}

/* It never blocks on a write to the engine, since the process may be waiting to be read. */
struct pump {
    int engine, daemon;
    struct buffer unsent; /* to the engine; one piece at most */
    struct head head;
    size_t head_size; /* how much of the next has come */
    size_t frame_left;
};

static bool read_head(struct pump *pump) {
    ssize_t got = read(pump->engine, (char *)&pump->head + pump->head_size,
                       sizeof pump->head - pump->head_size);
    pump->head_size += (size_t)MAX(got, 0);
    if (pump->head_size == sizeof pump->head) {
        pump->frame_left = be32toh(pump->head.size);
        pump->head_size = 0;
    }
    return got > 0;
}

static bool pass_output(struct pump *pump) {
    char piece[PIECE_SIZE];
    ssize_t got = read(pump->engine, piece, MIN(pump->frame_left, sizeof piece));
    if (got <= 0)
        return false;
    pump->frame_left -= (size_t)got;
    return pump->head.stream != STDOUT_FILENO ||
           fd_write_all(pump->daemon, piece, (size_t)got) == 0;
}

static bool take_input(struct pump *pump) {
    ssize_t got = read(pump->daemon, buffer_reserve(&pump->unsent, PIECE_SIZE), PIECE_SIZE);
    buffer_commit(&pump->unsent, (size_t)MAX(got, 0));
    return got > 0;
}

static bool pass_input(struct pump *pump) {
    ssize_t sent =
        send(pump->engine, pump->unsent.data, pump->unsent.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_consume(&pump->unsent, (size_t)MAX(sent, 0));
    return sent >= 0 || errno == EAGAIN;
}

/* Returns false once either side has ended. */
static bool turn(struct pump *pump) {
    bool waits = pump->unsent.size > 0;
    struct pollfd sides[] = { { .fd = pump->engine, .events = waits ? POLLIN | POLLOUT : POLLIN },
                              { .fd = pump->daemon, .events = waits ? 0 : POLLIN } };
    if (TEMP_FAILURE_RETRY(poll(sides, COUNT_OF(sides), -1)) < 0)
        return false;
    if (sides[0].revents & ~POLLOUT && !(pump->frame_left ? pass_output : read_head)(pump))
        return false;
    if (sides[1].revents && (waits || !take_input(pump)))
        return false;
    return pump->unsent.size == 0 || pass_input(pump);
}

static void pump_free(struct pump *pump) {
    fd_release(&pump->engine);
    fd_release(&pump->daemon);
    buffer_done(&pump->unsent);
    free(pump);
}

static void *run(void *pump) {
    while (turn(pump))
        continue;
    pump_free(pump);
    return NULL;
}

static int start(struct pump *pump) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, pump);
    if (errno)
        return -1;
    (void)pthread_detach(thread);
    return 0;
}

int streams_unframe(int streams, struct wb_error *err) {
    int ends[2] = { -1, -1 };
    int paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    AUTO_FD int plain = ends[0];
    struct pump *pump = NEW(struct pump);
    *pump = (struct pump){ .engine = streams, .daemon = ends[1] };
    if (paired == 0 && fcntl(plain, F_SETFL, O_NONBLOCK) == 0 && start(pump) == 0)
        return fd_take(&plain);
    wb_fail_errno(err, "carry the agent's streams");
    pump_free(pump);
    return -1;
}
