#include "volume/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "base/fd.h"
#include "base/memory.h"
#include "volume/top.h"

/* Between two requests. Past that, their folders are listed. */
#define MAX_ARRIVALS 4096

#define OF_NAMES (IN_CREATE | IN_DELETE | IN_MOVE)
#define OF_FOLDERS (OF_NAMES | IN_ATTRIB | IN_MODIFY | IN_MOVE_SELF)
#define OF_FILES (IN_ATTRIB | IN_MODIFY | IN_OPEN | IN_CLOSE_WRITE)
#define OF_OTHERS (IN_ATTRIB | IN_MODIFY)

static struct {
    int fd;
    size_t watches, max_watches, arrivals;
    bool overflowed, workload_is_held, heard_a_change;
    const struct inode *excused;
} journal = { .fd = -1 };

void journal_init(int fd) {
    journal.fd = fd;
}

void journal_limit(size_t max_watches) {
    journal.max_watches = max_watches;
}

int journal_fd(void) {
    return journal.watches ? journal.fd : -1;
}

static void lose_watch(struct inode *inode) {
    journal.watches -= inode->watch != 0;
    inode_set_watch(inode, 0);
}

void journal_forget(struct inode *inode) {
    if (inode->watch)
        (void)inotify_rm_watch(journal.fd, inode->watch);
    lose_watch(inode);
}

static int watch_by_name(const char *path, uint32_t events) {
    static struct buffer absolute;
    buffer_consume(&absolute, absolute.size);
    buffer_puts(&absolute, top.path);
    buffer_puts(&absolute, "/");
    buffer_puts(&absolute, path);
    return inotify_add_watch(journal.fd, absolute.data, events | IN_DONT_FOLLOW);
}

/* Slower, but a running workload cannot slip another file under the name. */
static int watch_by_descriptor(const struct inode *inode, const char *path, uint32_t events) {
    AUTO_FD int fd = openat(top.fd, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    errno = 0;
    if (fd < 0 || fstat(fd, &status) < 0 || !inode_is(inode, &status) ||
        (status.st_mode & S_IFMT) != (inode->mode & S_IFMT))
        return -1;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    return inotify_add_watch(journal.fd, link, events);
}

static int add_watch(const struct inode *inode, const char *path) {
    if (journal.fd < 0)
        journal.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    uint32_t events = S_ISDIR(inode->mode)   ? OF_FOLDERS
                      : S_ISREG(inode->mode) ? OF_FILES
                                             : OF_OTHERS;
    int watch = journal.workload_is_held ? watch_by_name(path, events)
                                         : watch_by_descriptor(inode, path, events);
    if (journal.fd < 0 || (watch < 0 && errno == ENOSPC)) /* the user's quota is used up */
        journal_limit(journal.watches);
    return watch;
}

bool journal_watch(struct inode *inode, const char *path) {
    int watch = inode->watch || journal.watches < journal.max_watches ? add_watch(inode, path) : -1;
    if (watch == inode->watch)
        return true;
    journal_forget(inode);
    if (watch > 0) {
        inode_set_watch(inode, watch);
        journal.watches++;
    }
    return false;
}

static void hear_of_name(struct inode *folder, const char *name) {
    struct node *node;
    DL_FOREACH2(folder->names, node, next_name)
        if (!node->unlisted)
            node->unlisted = ++journal.arrivals > MAX_ARRIVALS || !node_add_arrival(node, name);
}

/* A writer that closes may have written through a mapping, which the ctime does not always show. */
static bool is_a_change(const struct inotify_event *event, const struct inode *inode) {
    return event->mask == IN_CLOSE_WRITE ? inode->racy || top.in_memory : event->mask != IN_OPEN;
}

static void hear(const struct inotify_event *event) {
    journal.overflowed |= (event->mask & IN_Q_OVERFLOW) != 0;
    struct inode *inode = event->wd > 0 ? inode_find_watched(event->wd) : NULL;
    if (!inode || (event->len > 0 && !(event->mask & OF_NAMES)) || /* the child's own watch tells */
        (event->mask == IN_OPEN && (journal.workload_is_held || inode == journal.excused)))
        return;
    if (!inode->touched && !inode->opened && !inode->closed)
        inode_stir(inode);
    inode->opened |= event->mask == IN_OPEN;
    inode->closed |= event->mask == IN_CLOSE_WRITE;
    inode->touched |= !(event->mask & (IN_OPEN | IN_CLOSE_WRITE));
    journal.heard_a_change |= is_a_change(event, inode);
    if (event->mask & OF_NAMES)
        hear_of_name(inode, event->name);
    if (event->mask & IN_IGNORED)
        lose_watch(inode);
}

/* It reads no more than was there at the start, or a flood would keep it for ever. */
void journal_drain(void) {
    _Alignas(struct inotify_event) char events[8192];
    int left = 0;
    if (journal.fd >= 0 && ioctl(journal.fd, FIONREAD, &left) < 0)
        journal.overflowed = true;
    for (ssize_t size; left > 0 && (size = read(journal.fd, events, sizeof events)) > 0;) {
        left -= (int)size;
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            hear(event);
            at += sizeof *event + event->len;
        }
    }
}

void journal_set_held(bool held) {
    journal_drain();
    journal.workload_is_held = held;
}

void journal_excuse_open(const struct inode *inode) {
    if (journal.workload_is_held)
        return;
    journal.excused = inode;
    journal_drain();
    journal.excused = NULL;
}

void journal_catch_up(void) {
    journal_drain();
    if (journal.overflowed)
        index_mark_all_unheard();
    journal.overflowed = journal.heard_a_change = false;
    journal.arrivals = 0;
}

bool journal_has_heard_a_change(void) {
    return journal.heard_a_change || journal.overflowed;
}
