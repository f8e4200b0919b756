/* watch.c: tells of the changes in a folder. A put is told as the write that it stands for. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/operations.h"
#include "files/walk.h"

#define CHANGES (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB)

struct watched {
    int id;
    char *path; /* "." or "./..." */
    UT_hash_handle hh;
};

struct watcher {
    int fd;
    bool recursive, describes, begun;
    struct watched *folders;
    uint32_t draft_cookie;
    struct buffer out;
};

static void unwatch(struct watcher *watcher, struct watched *folder) {
    HASH_DEL(watcher->folders, folder);
    free(folder->path);
    free(folder);
}

static void watcher_done(struct watcher *watcher) {
    struct watched *folder, *next;
    HASH_ITER(hh, watcher->folders, folder, next)
        unwatch(watcher, folder);
    fd_release(&watcher->fd);
    buffer_done(&watcher->out);
}

static void tell(struct watcher *watcher, enum occasion occasion, const char *path) {
    const char *shown = path + strlen("./");
    bool is_gone = occasion == SEEN_REMOVED || occasion == SEEN_MOVED_AWAY;
    if (!watcher->describes || is_gone || sight(&watcher->out, occasion, path, shown) < 0)
        glimpse_put(&watcher->out, &(struct glimpse){ .occasion = occasion, .path = shown });
}

/* It may have been written before it had a name, or before its folder was watched. */
static void tell_of_new(struct watcher *watcher, const char *path) {
    struct stat status;
    tell(watcher, SEEN_CREATED, path);
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
        tell(watcher, SEEN_WRITTEN, path);
}

static int watch_folder(struct watcher *watcher, const char *path, struct wb_error *err) {
    int id = inotify_add_watch(watcher->fd, path,
                               CHANGES | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
    if (id < 0 && errno == ENOSPC)
        return path_refuse(err, WB_TOO_LARGE, path, "more folders than the kernel will watch");
    if (id < 0)
        return watcher->folders ? WALK_AROUND : path_fail(err, path);
    struct watched *folder;
    HASH_FIND_INT(watcher->folders, &id, folder);
    if (folder)
        unwatch(watcher, folder);
    folder = NEW(struct watched);
    *folder = (struct watched){ .id = id, .path = xstrdup(path) };
    HASH_ADD_INT(watcher->folders, id, folder);
    return 0;
}

static int take_in(const FTSENT *node, void *data, struct wb_error *err) {
    struct watcher *watcher = data;
    if (node->fts_info == FTS_DP)
        return 0;
    if (watcher->begun && node->fts_level > FTS_ROOTLEVEL &&
        !text_starts(node->fts_name, DRAFT_SPARE_PREFIX))
        tell_of_new(watcher, node->fts_path);
    return node->fts_info == FTS_D ? watch_folder(watcher, node->fts_path, err) : 0;
}

/* If it has only moved within the tree, it is taken in again. */
static void let_go(struct watcher *watcher, const char *path) {
    size_t length = strlen(path);
    for (const struct watched *folder = watcher->folders; folder; folder = folder->hh.next)
        if (text_starts(folder->path, path) && strchr("/", folder->path[length]))
            (void)inotify_rm_watch(watcher->fd, folder->id);
}

/* The kernel calls a file without a name "#" and its number. */
static bool is_of_draft(const struct inotify_event *event, const char *path) {
    return text_starts(event->name, DRAFT_SPARE_PREFIX) ||
           (event->mask & (IN_ATTRIB | IN_MODIFY) && event->name[0] == '#' &&
            isdigit((unsigned char)event->name[1]) && access(path, F_OK) < 0);
}

static int follow(struct watcher *watcher, const struct inotify_event *event, const char *path,
                  struct wb_error *err) {
    uint32_t mask = event->mask;
    if (is_of_draft(event, path))
        watcher->draft_cookie = event->cookie ? event->cookie : watcher->draft_cookie;
    else if (mask & IN_MODIFY || (mask & IN_MOVED_TO && event->cookie == watcher->draft_cookie))
        tell(watcher, SEEN_WRITTEN, path);
    else if (mask & IN_CREATE)
        tell_of_new(watcher, path);
    else
        tell(watcher,
             mask & IN_MOVED_TO     ? SEEN_CREATED
             : mask & IN_MOVED_FROM ? SEEN_MOVED_AWAY
             : mask & IN_DELETE     ? SEEN_REMOVED
                                    : SEEN_ATTRIBUTES_SET,
             path);
    if (!watcher->recursive || !(mask & IN_ISDIR))
        return 0;
    if (mask & IN_MOVED_FROM)
        let_go(watcher, path);
    return mask & (IN_CREATE | IN_MOVED_TO) ? walk(path, FTS_NOCHDIR, take_in, watcher, err) : 0;
}

static int hear(struct watcher *watcher, const struct inotify_event *event, struct wb_error *err) {
    if (event->mask & IN_Q_OVERFLOW)
        return wb_fail(err, WB_TOO_LARGE, "the folder changed faster than the changes were read");
    struct watched *folder;
    HASH_FIND_INT(watcher->folders, &event->wd, folder);
    if (folder && event->mask & IN_IGNORED)
        unwatch(watcher, folder);
    else if (folder && event->len > 0) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder->path, event->name);
        return follow(watcher, event, path, err);
    }
    return 0;
}

static int hear_batch(struct watcher *watcher, struct wb_error *err) {
    _Alignas(struct inotify_event) char batch[64 * 1024];
    ssize_t size = TEMP_FAILURE_RETRY(read(watcher->fd, batch, sizeof batch));
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(batch + at);
        if (hear(watcher, event, err) < 0)
            return -1;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return size < 0 ? wb_fail_errno(err, "read the changes") : 0;
}

int files_watch(const char *path, const char *flags, struct wb_error *err) {
    __attribute__((
        cleanup(watcher_done))) struct watcher watcher = { .fd = inotify_init1(IN_CLOEXEC),
                                                           .recursive = strchr(flags, 'r'),
                                                           .describes = strchr(flags, 's') };
    if (watcher.fd < 0)
        return wb_fail(err, WB_TOO_LARGE, "the kernel allows the sandbox no further watch");
    if (chdir(path) < 0)
        return path_fail(err, path);
    if ((watcher.recursive ? walk(".", FTS_NOCHDIR, take_in, &watcher, err)
                           : watch_folder(&watcher, ".", err)) < 0)
        return -1;
    watcher.begun = true;
    glimpse_put(&watcher.out, &(struct glimpse){ .occasion = SEEN_WATCHING, .path = "" });
    while (output_flush(&watcher.out, err) == 0 && hear_batch(&watcher, err) == 0)
        continue;
    return -1;
}
