#include "image/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "image/descent.h"
#include "image/flow.h"

#define LOOK_EVERY (16 * MIB)
#define FEW_FILES 100 /* so many syncs cost less than waiting for all that others have written */
#define GLANCE_NS 50000000
#define SECOND_NS 1000000000

static uint64_t less_spare(uint64_t available, uint64_t total, uint64_t most_spare) {
    uint64_t spare = MIN(most_spare, total / 20);
    return available > spare ? available - spare : 0;
}

/* A file system with no fixed number of blocks or inodes reports none. */
static uint64_t usable_bytes(const struct statvfs *fs) {
    uint64_t bytes =
        less_spare(fs->f_bavail * fs->f_frsize, fs->f_blocks * fs->f_frsize, SPARE_BYTES);
    uint64_t inodes = MIN(less_spare(fs->f_favail, fs->f_files, SPARE_INODES), UINT32_MAX);
    return MIN(fs->f_blocks ? bytes : UINT64_MAX,
               fs->f_files ? inodes * DISK_ENTRY_BYTES : UINT64_MAX);
}

int disk_spend(struct disk *disk, uint64_t bytes, struct wb_error *err) {
    struct statvfs fs;
    if (bytes > disk->allowance) {
        if (fstatvfs(disk->fd, &fs) < 0)
            return disk_fail(err, "measure the disk");
        disk->allowance = MIN(usable_bytes(&fs), bytes + LOOK_EVERY);
    }
    if (bytes > disk->allowance)
        return wb_fail(err, WB_DISK_FULL, "the disk is nearly full; make room on it");
    disk->allowance -= bytes;
    return 0;
}

int disk_fail(struct wb_error *err, const char *action) {
    wb_fail_errno(err, "cannot %s", action);
    if (errno == ENOSPC || errno == EDQUOT)
        err->code = WB_DISK_FULL;
    return -1;
}

int disk_write(struct disk *disk, int fd, const void *bytes, size_t size, off_t offset,
               struct wb_error *err) {
    if (disk_spend(disk, size, err) < 0)
        return -1;
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done));
        if (written < 0)
            return disk_fail(err, "write");
        done += (size_t)written;
    }
    return 0;
}

static int start_writing(int fd) {
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

/* Returns 1 if it did, 0 if they are too many or cannot all be opened, and -1 if `apply` fails. */
static int apply_to_few(int top, int (*apply)(int fd)) {
    AUTO_DESCENT struct descent at;
    struct wb_error ignored;
    int more = descent_begin(&at, top, &ignored);
    for (int count = 0; more >= 0 && (more = descent_step(&at, &ignored)) > 0;) {
        if (!at.leaving && !S_ISREG(at.status.stx_mode))
            continue;
        AUTO_FD int fd =
            openat(at.folder, at.name ?: ".", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || ++count > FEW_FILES)
            return 0;
        if (apply(fd) < 0)
            return -1;
    }
    return more == 0;
}

/* Takes a descriptor, and returns an errno. */
static void *sync_tree(void *argument) {
    AUTO_FD int top = (int)(intptr_t)argument;
    int synced = apply_to_few(top, start_writing) ? apply_to_few(top, fsync) : 0;
    return (void *)(intptr_t)(synced < 0 || (!synced && syncfs(top) < 0) ? errno : 0);
}

static bool ends_soon(pthread_t thread, void **result) {
    struct timespec until;
    (void)clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + GLANCE_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + GLANCE_NS) % SECOND_NS;
    return pthread_timedjoin_np(thread, result, &until) == 0;
}

/* Nothing interrupts a sync, so it has a thread that an abandoned fetch can leave behind. */
int disk_sync_tree(int top, const struct wb_fetch *fetch, struct wb_error *err) {
    AUTO_FD int copy = fcntl(top, F_DUPFD_CLOEXEC, 0);
    pthread_t thread;
    void *result;
    if (copy < 0 || (errno = pthread_create(&thread, NULL, sync_tree, (void *)(intptr_t)copy)))
        return disk_fail(err, "sync");
    (void)fd_take(&copy);
    while (!ends_soon(thread, &result))
        if (fetch_go_on(fetch, err) < 0) {
            (void)pthread_detach(thread);
            return -1;
        }
    errno = (int)(intptr_t)result;
    return errno ? disk_fail(err, "sync") : 0;
}
