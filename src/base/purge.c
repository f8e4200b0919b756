/* Instead of descending, this hoists each folder that it meets to the top, where a later pass finds
 * it. So it is never more than two levels deep. */
#include "base/purge.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

struct purge {
    int top;
    uint64_t deadline_ms;
};

typedef int full_folder_handler(const struct purge *purge, int parent, const char *name);

/* Removes anything but a folder that has entries, which it makes accessible and hands on. */
static int remove_entry(const struct purge *purge, int parent, const char *name,
                        full_folder_handler *handle) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTEMPTY || fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return handle(purge, parent, name);
}

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int sweep(const struct purge *purge, int parent, const char *name,
                 full_folder_handler *handle) {
    AUTO_FD int fd = open_folder(parent, name);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return -1;
    int held = fd_take(&fd);
    int failure = 0;
    for (const struct dirent *entry; !failure && (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        if (clock_steady_ms() > purge->deadline_ms)
            failure = ETIMEDOUT;
        else if (remove_entry(purge, held, entry->d_name, handle) < 0)
            failure = errno;
    }
    (void)closedir(folder);
    errno = failure;
    return failure ? -1 : 0;
}

static int hoist(const struct purge *purge, int parent, const char *name) {
    char fresh[33];
    text_random(fresh, sizeof fresh - 1);
    return renameat(parent, name, purge->top, fresh);
}

static int flatten(const struct purge *purge, int parent, const char *name) {
    if (sweep(purge, parent, name, hoist) < 0)
        return -1;
    return unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOTEMPTY ? -1 : 0;
}

static int empty_top(const struct purge *bounds, int parent, const char *name) {
    AUTO_FD int top = open_folder(parent, name);
    if (top < 0)
        return -1;
    const struct purge purge = { .top = top, .deadline_ms = bounds->deadline_ms };
    while (sweep(&purge, top, ".", flatten) == 0) {
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
            return 0;
        if (errno != ENOTEMPTY)
            break;
    }
    return -1;
}

int purge_tree(int parent, const char *name, uint64_t deadline_ms) {
    return remove_entry(&(struct purge){ .deadline_ms = deadline_ms }, parent, name, empty_top);
}
