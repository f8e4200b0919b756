#include "volume/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "volume/journal.h"
#include "volume/top.h"

#define MAX_LINES 200000 /* of all processes' maps */

static void (*list_processes)(struct buffer *pids);
static struct {
    bool known, opaque;
    size_t lines;
    struct buffer numbers; /* of inodes, ascending */
} shared;

void writers_init(void (*list)(struct buffer *pids)) {
    list_processes = list;
}

void writers_refresh(void) {
    buffer_done(&shared.numbers);
    shared.known = shared.opaque = false;
    shared.lines = 0;
}

/* A write holds its inode's lock for as long as it takes, and the agent must not wait that long. On
 * a disk, a direct read past the end only tries the lock. tmpfs has none, but its writes are quick.
 */
static bool is_being_written(int fd, off_t size) {
    _Alignas(4096) static char block[4096];
    if (top.in_memory) {
        (void)lseek(fd, size, SEEK_DATA);
        return false;
    }
    return fcntl(fd, F_SETFL, O_DIRECT) == 0 &&
           preadv2(fd, &(struct iovec){ block, sizeof block }, 1, INT64_C(1) << 60, RWF_NOWAIT) <
               0 &&
           errno == EAGAIN;
}

/* The kernel grants a read lease only on a file that nobody has open for writing. So that
 * test covers any open that is excused along with the agent's. */
bool writers_exist(struct inode *inode, const char *path) {
    AUTO_FD int fd = top_read(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !inode_is(inode, &status))
        return true;
    journal_excuse_open(inode);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return false;
    inode->racy |= is_being_written(fd, status.st_size);
    return true;
}

/* "ADDRESSES rw-s OFFSET DEVICE INODE PATH". One that is read-only now may not have been. */
static void read_mapping(const char *line) {
    const char *access = strchr(line, ' ');
    uint64_t number;
    shared.opaque |= ++shared.lines > MAX_LINES;
    if (!access || strlen(access) < 5 || access[4] != 's')
        return;
    shared.opaque |= strstr(line, " /[aio]") != NULL; /* its writes may still be under way */
    if (sscanf(access, "%*s %*s %*s %" SCNu64, &number) == 1)
        buffer_append(&shared.numbers, &number, sizeof number);
}

/* A process whose first thread has exited shows no maps. */
static bool has_other_threads(pid_t pid) {
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink > 3;
}

static void read_maps(pid_t pid) {
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps) {
        shared.opaque |= errno != ENOENT && errno != ESRCH;
        return;
    }
    AUTO_FREE char *line = NULL;
    size_t room = 0, before = shared.lines;
    while (!shared.opaque && getline(&line, &room, maps) > 0)
        read_mapping(line);
    (void)fclose(maps);
    shared.opaque |= shared.lines == before && has_other_threads(pid);
}

static int by_number(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void learn(void) {
    AUTO_BUFFER struct buffer pids = { 0 };
    list_processes(&pids);
    const pid_t *pid = (const void *)pids.data;
    for (size_t i = 0; i < pids.size / sizeof *pid && !shared.opaque; i++)
        read_maps(pid[i]);
    if (shared.numbers.size > 0)
        qsort(shared.numbers.data, shared.numbers.size / sizeof(uint64_t), sizeof(uint64_t),
              by_number);
    shared.known = true;
}

bool writers_map(uint64_t inode_number) {
    if (!shared.known)
        learn();
    size_t count = shared.numbers.size / sizeof inode_number;
    return shared.opaque || (count > 0 && bsearch(&inode_number, shared.numbers.data, count,
                                                  sizeof inode_number, by_number));
}
