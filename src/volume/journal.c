#include "volume/journal.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

#include "base/buffer.h"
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
    bool overflowed, ignores_opens;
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

static int add_watch(const char *path, mode_t mode) {
    static struct buffer absolute;
    if (journal.fd < 0)
        journal.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    buffer_consume(&absolute, absolute.size);
    buffer_puts(&absolute, top.path);
    buffer_puts(&absolute, "/");
    buffer_puts(&absolute, path);
    uint32_t events = S_ISDIR(mode) ? OF_FOLDERS : S_ISREG(mode) ? OF_FILES : OF_OTHERS;
    int watch = inotify_add_watch(journal.fd, absolute.data, events | IN_DONT_FOLLOW);
    if (journal.fd < 0 || (watch < 0 && errno == ENOSPC)) /* the user's quota is used up */
        journal_limit(journal.watches);
    return watch;
}

bool journal_watch(struct inode *inode, const char *path) {
    int watch =
        inode->watch || journal.watches < journal.max_watches ? add_watch(path, inode->mode) : -1;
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

static void hear(const struct inotify_event *event) {
    journal.overflowed |= (event->mask & IN_Q_OVERFLOW) != 0;
    struct inode *inode = event->wd > 0 ? inode_find_watched(event->wd) : NULL;
    if (!inode || (event->len > 0 && !(event->mask & OF_NAMES)) || /* the child's own watch tells */
        (event->mask == IN_OPEN && journal.ignores_opens))
        return;
    if (!inode->touched && !inode->opened && !inode->closed)
        inode_stir(inode);
    inode->opened |= event->mask == IN_OPEN;
    inode->closed |= event->mask == IN_CLOSE_WRITE;
    inode->touched |= !(event->mask & (IN_OPEN | IN_CLOSE_WRITE));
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

void journal_ignore_opens(bool ignore) {
    journal_drain();
    journal.ignores_opens = ignore;
}

void journal_catch_up(void) {
    journal_drain();
    if (journal.overflowed)
        index_mark_all_unheard();
    journal.overflowed = false;
    journal.arrivals = 0;
}
