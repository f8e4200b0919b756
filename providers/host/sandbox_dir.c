#include "providers/host/sandbox_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "providers/host/patience.h"

bool sandbox_dir_name_is_valid(const char *id) {
    size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length > 0 && length < WB_SANDBOX_ID_SIZE && !id[length];
}

int sandbox_dir_make(int parent, const char *id, struct wb_error *err) {
    if (mkdirat(parent, id, 0700) < 0)
        return wb_fail_errno(err, "make the sandbox's folder");
    return sandbox_dir_lock(parent, id, 0, err);
}

int sandbox_dir_lock(int parent, const char *id, uint64_t deadline_ms, struct wb_error *err) {
    AUTO_FD int dir = openat(parent, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0 && errno == ENOENT)
        return wb_fail(err, WB_GONE, "the sandbox does not exist");
    if (dir < 0)
        return wb_fail_errno(err, "open the sandbox's folder");
    while (flock(dir, LOCK_EX | LOCK_NB) < 0)
        if (errno != EWOULDBLOCK || !patience_pause(deadline_ms))
            return wb_fail_errno(err, "lock the sandbox's folder");
    return fd_take(&dir);
}

static int is_sandbox(const struct dirent *entry) {
    return sandbox_dir_name_is_valid(entry->d_name);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* The cursor is the last id given, so paging survives folders that come and go. */
int sandbox_dir_list(int parent, struct wb_listing *page, struct wb_error *err) {
    struct dirent **entries;
    int count = scandirat(parent, ".", &entries, is_sandbox, by_name);
    if (count < 0)
        return wb_fail_errno(err, "list the sandboxes");
    bool more = false;
    page->count = 0;
    for (int i = 0; i < count; i++) {
        if (page->count == COUNT_OF(page->ids))
            more = true;
        else if (strcmp(entries[i]->d_name, page->cursor) > 0)
            text_copy(page->ids[page->count++], WB_SANDBOX_ID_SIZE, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    TEXT_COPY(page->cursor, more ? page->ids[page->count - 1] : "");
    return 0;
}

/* The way through /proc fits in sun_path however long the state folder's own path is. */
static struct sockaddr_un address_of(int parent, const char *id) {
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s/agent.sock",
                   parent, id);
    return address;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int sandbox_dir_bind(int parent, const char *id, struct wb_error *err) {
    struct sockaddr_un address = address_of(parent, id);
    AUTO_FD int fd = new_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return wb_fail_errno(err, "make the agent's socket");
    return fd_take(&fd);
}

static int connect_failed(struct wb_error *err) {
    if (errno == ENOENT || errno == ECONNREFUSED)
        return wb_fail(err, WB_GONE, "the sandbox's agent is not running");
    return wb_fail(err, WB_UNAVAILABLE, "connect to the agent: %s", strerror(errno));
}

int sandbox_dir_connect(int parent, const char *id, pid_t *pid, struct wb_error *err) {
    struct sockaddr_un address = address_of(parent, id);
    struct ucred peer;
    socklen_t size = sizeof peer;
    AUTO_FD int fd = new_socket();
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return connect_failed(err);
    *pid = peer.pid;
    return fd_take(&fd);
}

int sandbox_dir_find_agent(int parent, const char *id, pid_t *pid, struct wb_error *err) {
    AUTO_FD int before = sandbox_dir_connect(parent, id, pid, err);
    if (before < 0)
        return -1;
    AUTO_FD int agent = pidfd_open(*pid, 0);
    if (agent < 0 && errno == ESRCH)
        return wb_fail(err, WB_GONE, "the sandbox's agent is not running");
    if (agent < 0)
        return wb_fail_errno(err, "find the agent's process");
    /* An agent that still listens now had not given up its pid a moment ago. */
    AUTO_FD int after = sandbox_dir_connect(parent, id, pid, err);
    return after < 0 ? -1 : fd_take(&agent);
}
