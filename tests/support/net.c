#include "support/net.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "base/units.h"
#include "support/wait.h"

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){ .sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

static int patient_socket(void) {
    struct timeval patience = { .tv_sec = (time_t)(wait_patience_ms() / SECOND_MS) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
        support_fail("make a socket: %s", strerror(errno));
    return fd;
}

int net_reserve(int *port) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = patient_socket();
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        support_fail("reserve a port: %s", strerror(errno));
    *port = ntohs(address.sin_port);
    return fd;
}

int net_connect(int port) {
    struct sockaddr_in address = loopback(port);
    int fd = patient_socket();
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        support_fail("connect to port %d: %s", port, strerror(errno));
    return fd;
}
