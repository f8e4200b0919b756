#include "volume/unlock.h"

#include <fcntl.h>
#include <unistd.h>

#include "volume/cursor.h"
#include "volume/journal.h"
#include "volume/top.h"

static struct buffer unlocked; /* of nodes, parents first */
static bool allowed;

void unlock_allow(bool allow) {
    allowed = allow;
}

void unlock(struct node *node, const char *path) {
    struct inode *inode = node->inode;
    mode_t needed = node->is_folder ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (!allowed || (inode->mode & needed) == needed || inode->unlocked ||
        faccessat(top.fd, path, node->is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) == 0 ||
        fchmodat(top.fd, path, (inode->mode & ALLPERMS) | needed, 0) < 0)
        return;
    inode->unlocked = true;
    buffer_append(&unlocked, &node, sizeof node);
}

/* Neither the new ctime nor the events are the workload's doing. */
static void lock(const struct node *node) {
    char room[CURSOR_PATH_SIZE];
    const char *path = cursor_path_of(node, room);
    struct inode *inode = node->inode;
    struct stat status;
    if (fchmodat(top.fd, path, inode->mode & ALLPERMS, 0) == 0 && top_stat(path, &status) == 0)
        inode->ctime_ns = entry_time_to_ns(status.st_ctim);
    journal_drain();
    inode->unlocked = inode->touched = false;
    inode->racy = true;
}

void unlock_undo_all(void) {
    struct node **nodes = (void *)unlocked.data;
    for (size_t left = unlocked.size / sizeof *nodes; left > 0; left--)
        lock(nodes[left - 1]);
    buffer_done(&unlocked);
}
