#include "agent/dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>

#include "agent/gate.h"
#include "agent/tunnels.h"
#include "base/fd.h"
#include "wire/message.h"

/* Loopback answers at once, unless the server's backlog is full. Then the tunnel does the waiting.
 */
#define ANSWER_MS 10

static int connect_to(const struct sockaddr *address, socklen_t size) {
    AUTO_FD int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || tunnel_prepare(fd) < 0 ||
        (connect(fd, address, size) < 0 && errno != EINPROGRESS))
        return -1;
    struct pollfd state = { .fd = fd, .events = POLLOUT };
    return poll(&state, 1, ANSWER_MS) < 0 || state.revents & (POLLERR | POLLHUP) ? -1
                                                                                 : fd_take(&fd);
}

/* A server that listens on "localhost" may have either address. */
static int dial(uint16_t port, struct wb_error *err) {
    const struct sockaddr_in v4 = { .sin_family = AF_INET,
                                    .sin_port = htons(port),
                                    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    const struct sockaddr_in6 v6 = { .sin6_family = AF_INET6,
                                     .sin6_port = htons(port),
                                     .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    if (gate_has_port(port)) /* or a visitor could use the session's egress and credentials */
        return wb_fail(err, WB_FORBIDDEN, "port %d is the sandbox's way out", port);
    if (tunnels_check_room_to_dial(err) < 0)
        return -1;
    int fd = connect_to((const struct sockaddr *)&v4, sizeof v4);
    if (fd < 0)
        fd = connect_to((const struct sockaddr *)&v6, sizeof v6);
    return fd < 0 ? wb_fail(err, WB_UPSTREAM, "port %d is not open in the sandbox", port) : fd;
}

void dial_serve(struct buffer *out, struct frame *request) {
    uint16_t port = (uint16_t)get_number(&request->payload, 2);
    if (request->payload.failed)
        return;
    struct wb_error outcome = { 0 };
    int fd = dial(port, &outcome);
    size_t begun = frame_begin(out, request->channel, MSG_DONE);
    outcome_put(out, &outcome);
    if (fd >= 0)
        put_number(out, tunnel_open_dialled(fd), 4);
    frame_end(out, begun);
}
