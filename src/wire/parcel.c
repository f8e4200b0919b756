#include "wire/parcel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

union control {
    struct cmsghdr head;
    char room[CMSG_SPACE(sizeof(int))];
};

/* The length leaves out the padding, where the kernel would put a second descriptor. */
static struct msghdr wrap(struct iovec *contents, union control *control) {
    return (struct msghdr){ .msg_iov = contents,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = CMSG_LEN(sizeof(int)) };
}

int parcel_send(int socket, int fd, const void *bytes, size_t size) {
    union control control = { .head = { .cmsg_len = CMSG_LEN(sizeof fd),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS } };
    memcpy(CMSG_DATA(&control.head), &fd, sizeof fd);
    struct iovec contents = { (void *)bytes, size };
    struct msghdr message = wrap(&contents, &control);
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int parcel_receive(int socket, void *bytes, size_t size) {
    union control control = { 0 };
    struct iovec contents = { bytes, size };
    struct msghdr message = wrap(&contents, &control);
    ssize_t got = recvmsg(socket, &message, 0);
    if (got < 0)
        return -1;
    AUTO_FD int fd = -1;
    if (control.head.cmsg_len == CMSG_LEN(sizeof fd) && control.head.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.head), sizeof fd);
    errno = EBADMSG;
    return (size_t)got == size && !(message.msg_flags & MSG_TRUNC) ? fd_take(&fd) : -1;
}
