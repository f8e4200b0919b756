#include "agent/gate.h"

#include <errno.h>
#include <netinet/in.h>

#include "agent/channel.h"
#include "agent/dns.h"
#include "agent/stand_ins.h"
#include "agent/trust.h"
#include "agent/tunnels.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "wire/pace.h"
#include "wire/tunnel.h"

#define BACKLOG 1024
#define QUERIES_PER_SECOND 5000
#define OWNER_WAIT_MS (5 * SECOND_MS) /* enough for a daemon to restart */

static struct door {
    uint16_t number;
    int type;
    in_addr_t address; /* no socket can be bound to a range, so the stand-ins need all */
    struct port port;
} doors[] = {
    { GATE_PROXY_PORT, SOCK_STREAM, INADDR_LOOPBACK, { .fd = -1 } },
    { 53, SOCK_DGRAM, INADDR_LOOPBACK, { .fd = -1 } },
    { 80, SOCK_STREAM, INADDR_ANY, { .fd = -1 } },
    { 443, SOCK_STREAM, INADDR_ANY, { .fd = -1 } },
};

/* The agent is outside the CPU cap, so it must not keep pace with a flood. */
static struct pace connections = { .per_second = TUNNEL_OPENS_PER_SECOND },
                   queries = { .per_second = QUERIES_PER_SECOND };
static bool wanted; /* by the present owner */
static uint64_t wait_until_ms;

/* Its connections inherit what is set here. */
static int prepare_listener(int fd) {
    return tunnel_prepare(fd) < 0
               ? -1
               : setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
}

static void open_door(struct door *door, struct wb_error *outcome) {
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons(door->number),
                                         .sin_addr.s_addr = htonl(door->address) };
    bool listens = door->type == SOCK_STREAM;
    AUTO_FD int fd = socket(AF_INET, door->type | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (!listens || prepare_listener(fd) == 0) &&
        bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        (!listens || listen(fd, BACKLOG) == 0))
        door->port = (struct port){ .fd = fd_take(&fd) };
    else if (errno == EADDRINUSE)
        wb_fail(outcome, WB_CONFLICT, "egress needs port %d, but a program in the sandbox has it",
                door->number);
    else
        wb_fail_errno(outcome, "cannot open port %d in the sandbox", door->number);
}

void gate_open(struct buffer *out, struct frame *request) {
    struct gate_spec spec = gate_spec_get(&request->payload);
    if (request->payload.failed)
        return;
    struct wb_error outcome = { 0 };
    (void)trust_install(&spec, &outcome);
    for (struct door *door = doors; door < doors + COUNT_OF(doors); door++) {
        if (!spec.stands_in && door->number != GATE_PROXY_PORT)
            fd_release(&door->port.fd);
        else if (door->port.fd < 0)
            open_door(door, &outcome);
    }
    wanted = true;
    channel_put_done(out, request->channel, &outcome, NULL);
}

void gate_close(void) {
    if (wanted)
        wait_until_ms = clock_steady_ms() + OWNER_WAIT_MS;
    wanted = false;
}

bool gate_has_port(uint16_t number) {
    for (const struct door *door = doors; door < doors + COUNT_OF(doors); door++)
        if (door->number == number && door->type == SOCK_STREAM && door->port.fd >= 0)
            return true;
    return false;
}

/* When the door may next be served, or NEVER while that is not a matter of time. */
static uint64_t due_at_ms(const struct door *door) {
    if (door->type == SOCK_DGRAM)
        return pace_next_ms(&queries);
    if (!tunnels_have_room())
        return NEVER;
    uint64_t paced_ms = pace_next_ms(&connections);
    return wanted || paced_ms > wait_until_ms ? paced_ms : wait_until_ms;
}

void gate_watch(void) {
    uint64_t now_ms = clock_steady_ms();
    for (struct door *door = doors; door < doors + COUNT_OF(doors); door++) {
        door->port.ready = false;
        if (now_ms >= due_at_ms(door))
            poller_watch(&door->port, POLLIN);
        else
            poller_wake_at(due_at_ms(door));
    }
}

static void answer_query(int fd) {
    uint8_t query[DNS_MAX_PACKET], reply[DNS_MAX_PACKET];
    struct sockaddr_in asker;
    socklen_t length = sizeof asker;
    ssize_t got = recvfrom(fd, query, sizeof query, 0, (struct sockaddr *)&asker, &length);
    size_t size = got > 0 ? dns_answer(query, (size_t)got, stand_in_for, reply) : 0;
    if (size > 0)
        (void)sendto(fd, reply, size, 0, (struct sockaddr *)&asker, length);
}

static const char *host_meant(int fd) {
    struct sockaddr_in address = { 0 };
    socklen_t length = sizeof address;
    (void)getsockname(fd, (struct sockaddr *)&address, &length);
    return stand_in_name(ntohl(address.sin_addr.s_addr));
}

static void admit(struct buffer *out, const struct door *door) {
    AUTO_FD int fd = accept4(door->port.fd, NULL, NULL, SOCK_NONBLOCK);
    if (fd < 0 || !wanted)
        return;
    const char *host = door->number == GATE_PROXY_PORT ? "" : host_meant(fd);
    if (host)
        tunnel_open(out, fd_take(&fd), host, door->number);
}

/* The door that goes first changes, so that a flood at one leaves tunnels for the others. */
void gate_advance(struct buffer *out) {
    static size_t first;
    uint64_t now_ms = clock_steady_ms();
    for (size_t i = first, end = first + COUNT_OF(doors); i < end; i++) {
        const struct door *door = &doors[i % COUNT_OF(doors)];
        if (!door->port.ready || door->port.fd < 0 || now_ms < due_at_ms(door))
            continue;
        if (door->type == SOCK_DGRAM && pace_take(&queries, now_ms)) {
            answer_query(door->port.fd);
        } else if (door->type == SOCK_STREAM && pace_take(&connections, now_ms)) {
            admit(out, door);
            first = (i + 1) % COUNT_OF(doors);
        }
    }
}
