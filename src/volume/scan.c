#include "volume/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <utlist.h>

#include "base/exclude.h"
#include "base/fd.h"
#include "base/text.h"
#include "volume/cursor.h"
#include "volume/journal.h"
#include "volume/top.h"
#include "volume/unlock.h"
#include "volume/writers.h"

#define MAX_LOOKS 256
#define FUTURE_NS 1000000000 /* a time this far ahead was set by hand */

static struct scan_spec scan;
static struct cursor cursor;
static int64_t begun_ns;

static bool is_deaf_to(const struct inode *inode) {
    return !inode->watch || inode->unheard;
}

/* On tmpfs, all that is sure to be left of a write through a mapping is the mapping's access. */
static bool access_counts(const struct stat *status) {
    return top.in_memory && S_ISREG(status->st_mode);
}

/* With relatime, only the first access after a change is noted, and hides all that follow. */
static bool may_have_been_mapped(const struct inode *inode, const struct stat *status) {
    int64_t atime_ns = entry_time_to_ns(status->st_atim);
    return access_counts(status) &&
           (top.notes_each_access ? atime_ns != inode->atime_ns
                                  : atime_ns > entry_time_to_ns(status->st_ctim));
}

/* Whether a write that raised no event could have left the ctime as it is. */
static bool could_hide_a_write(const struct inode *inode, const struct stat *status) {
    return inode->racy || may_have_been_mapped(inode, status);
}

static bool has_changed(const struct inode *inode, const struct stat *status) {
    if (inode->touched || inode->mapped || inode->mode != (uint16_t)status->st_mode ||
        inode->ctime_ns != entry_time_to_ns(status->st_ctim))
        return true;
    if (inode->closed && (inode->racy || top.in_memory))
        return true;
    return (is_deaf_to(inode) || inode->has_writer) && could_hide_a_write(inode, status);
}

static bool is_stirred(const struct node *node) {
    return node->stirred;
}

static bool looks_the_same(const struct node *node, const char *path) {
    const struct inode *inode = node->inode;
    struct stat status;
    return inode && !node->unlisted && !node->arrivals && !inode->opened && !inode->closed &&
           !is_deaf_to(inode) && top_stat(path, &status) == 0 && inode_is(inode, &status) &&
           !has_changed(inode, &status) && !(inode->has_writer && writers_map(inode->number));
}

/* So a server that merely keeps its log open is not frozen at each request. */
bool scan_is_needless(void) {
    size_t looks = 0;
    writers_refresh();
    for (cursor_start(&cursor, is_stirred); cursor_next(&cursor);)
        if (!cursor.leaving && (++looks > MAX_LOOKS || !looks_the_same(cursor.node, cursor.path)))
            return false;
    return true;
}

static int64_t this_tick_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return entry_time_to_ns(now);
}

/* A pass reads the processes' maps once, and a running one may have mapped a file since. */
static bool is_racy(const struct inode *inode, const struct stat *status) {
    int64_t now_ns = this_tick_ns(), from_ns = scan.pass == SCAN_HELD ? now_ns : begun_ns;
    bool just_read = inode->atime_ns >= from_ns && inode->atime_ns < now_ns + FUTURE_NS;
    return inode->ctime_ns >= from_ns ||
           (just_read && access_counts(status) && top.notes_each_access);
}

static void check_writers(struct inode *inode) {
    inode->has_writer =
        scan.has_processes && S_ISREG(inode->mode) && writers_exist(inode, cursor.path);
    inode->mapped = inode->has_writer && writers_map(inode->number);
}

/* Returns whether the inode counts as changed, as it does if a running workload could have changed
 * it between the look and the new watch. */
static bool renew_watch(const struct node *node, bool changed) {
    struct inode *inode = node->inode;
    bool heard_all = !is_deaf_to(inode), had_none = !inode->watch;
    if (changed || (had_none && scan.pass != SCAN_CONFIRMING))
        heard_all &= journal_watch(inode, cursor.path);
    changed |= scan.pass != SCAN_HELD && had_none && inode->watch;
    if (changed && !heard_all && node->is_folder)
        inode_unlist(inode);
    return changed;
}

static void refresh(struct node *node, const struct stat *status) {
    struct inode *inode = node->inode;
    bool changed = has_changed(inode, status), doubtful = could_hide_a_write(inode, status);
    inode->mode = (uint16_t)status->st_mode;
    inode->ctime_ns = entry_time_to_ns(status->st_ctim);
    inode->atime_ns = entry_time_to_ns(status->st_atim);
    inode->racy = is_racy(inode, status);
    bool may_be_open = inode->opened || inode->has_writer || is_deaf_to(inode) || scan.thorough;
    unlock(node, cursor.path);
    changed = renew_watch(node, changed);
    inode->touched = inode->opened = inode->closed = inode->unheard = false;
    if (changed || may_be_open)
        check_writers(inode);
    if (changed || inode->mapped || (inode->has_writer && doubtful))
        inode_note_change(inode);
}

static int read_names(struct node *folder, DIR *listing, struct wb_error *err) {
    for (const struct dirent *found; (errno = 0, found = readdir(listing));)
        if (!text_equal(found->d_name, ".") && !text_equal(found->d_name, "..") &&
            !node_add_arrival(folder, found->d_name))
            return index_fail_full(err);
    return errno ? top_fail(err, cursor.path) : 0;
}

static int list(struct node *folder, struct wb_error *err) {
    AUTO_FD int fd = top_read(cursor.path);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return top_fail(err, cursor.path);
    (void)fd_take(&fd);
    int result = read_names(folder, listing, err);
    (void)closedir(listing);
    struct node *child;
    LL_FOREACH(folder->children, child)
        child->stirred = true;
    folder->unlisted = result < 0;
    return result;
}

/* By way of its parent, since the kernel takes no path that is too long. */
static int stat_overlong(const struct node *node, struct stat *status) {
    char room[CURSOR_PATH_SIZE];
    AUTO_FD int parent = top_read(cursor_path_of(node->parent, room));
    return parent < 0 ? -1 : fstatat(parent, node->name, status, AT_SYMLINK_NOFOLLOW);
}

/* A provider mounts the host's paths directly in a root, and before the agent starts. */
static bool is_the_hosts(const struct node *node) {
    return node->parent->parent == index_top && file_is_mount_point(top.fd, cursor.path);
}

/* Returns 1 if there is something to save under this name, 0 if not, or -1. */
static int look_up(const struct node *node, struct stat *status, struct wb_error *err) {
    bool overlong = cursor.length > ENTRY_MAX_PATH;
    if (!node->inode && (exclude_matches(scan.exclude, cursor.path) || is_the_hosts(node)))
        return 0;
    if ((overlong ? stat_overlong(node, status) : top_stat(cursor.path, status)) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : top_fail(err, cursor.path);
    if (overlong)
        return wb_fail(err, WB_TOO_LARGE, "/%.200s...: the path is longer than %d bytes",
                       cursor.path, ENTRY_MAX_PATH);
    mode_t mode = status->st_mode;
    return S_ISDIR(mode) ||
           (node->parent != index_top && (S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode)));
}

static int examine(struct node *node, struct wb_error *err) {
    struct stat status = { 0 };
    int found = look_up(node, &status, err);
    if (found == 0)
        node_remove(node);
    if (found <= 0)
        return found;
    if (!node_bind(node, &status))
        return index_fail_full(err);
    if (!node->inode->unlocked)
        refresh(node, &status);
    int result = node->is_folder && (node->unlisted || scan.thorough) ? list(node, err) : 0;
    node_admit_arrivals(node);
    return result;
}

/* Whether it could change with no event. No watched folder would tell of a root's return. */
static bool needs_polling(const struct node *node) {
    if (node->inode)
        return !node->inode->watch || node->inode->has_writer;
    return node->parent == index_top && !exclude_matches(scan.exclude, node->name);
}

static bool is_due(const struct node *node) {
    return node->stirred || node->littered || node->tentative || scan.thorough;
}

/* A name changes before its event is raised, but the folder stays locked until then. */
static int await_events(struct wb_error *err) {
    AUTO_FD int fd = top_read(cursor.path);
    struct dirent64 first;
    return fd < 0 || getdents64(fd, &first, sizeof first) < 0 ? top_fail(err, cursor.path) : 0;
}

static int check_stillness(const struct node *node, struct wb_error *err) {
    bool confirming = scan.pass == SCAN_CONFIRMING;
    const struct inode *inode = node->inode;
    if ((inode && (inode->mapped || (inode->has_writer && inode->racy))) ||
        (confirming && index_top->newest == index_round))
        return wb_fail(err, WB_UNAVAILABLE, "the volume is not still");
    return confirming && node->is_folder ? await_events(err) : 0;
}

void scan_begin(const struct scan_spec *spec) {
    scan = *spec;
    begun_ns = this_tick_ns();
    index_round++;
    writers_refresh();
    cursor_start(&cursor, is_due);
}

void scan_begin_confirming(void) {
    scan.pass = SCAN_CONFIRMING;
    scan.thorough = false;
    scan_begin(&scan);
}

int scan_step(struct wb_error *err) {
    if (!cursor_next(&cursor))
        return 0;
    struct node *node = cursor.node;
    if (cursor.leaving) {
        node_sweep(node, scan.kept_since);
        return 1;
    }
    node->stirred = false;
    node->tentative = scan.pass != SCAN_HELD;
    if (examine(node, err) < 0)
        return -1;
    if (needs_polling(node))
        node_stir(node);
    return node->tentative && check_stillness(node, err) < 0 ? -1 : 1;
}

static bool is_tentative(const struct node *node) {
    return node->tentative;
}

/* A folder that was moved away and back has hidden what is in it, and no event names that. */
void scan_end(bool finished) {
    if (!finished)
        node_stir(cursor.node);
    for (cursor_start(&cursor, is_tentative); cursor_next(&cursor);) {
        struct node *node = cursor.node;
        node->tentative = false;
        node->stirred |= !finished;
        node->unlisted |= !finished && node->is_folder;
    }
}
