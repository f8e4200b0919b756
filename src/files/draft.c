/* draft.c: files that appear whole or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "files/operations.h"

#define SPARE_PREFIX ".warmbox-"
#define SPARE_DIGITS 16

int draft_open(int folder_fd) {
    return openat(folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

static bool is_on_volume(int fd) {
    struct stat file, workspace;
    return fstat(fd, &file) == 0 && stat(".", &workspace) == 0 && file.st_dev == workspace.st_dev;
}

int draft_set_mode(int draft_fd, mode_t mode) {
    if (!(mode & (S_ISUID | S_ISGID)) || is_on_volume(draft_fd))
        return fchmod(draft_fd, mode);
    errno = EPERM;
    return -1;
}

/* Through /proc, since AT_EMPTY_PATH needs a capability before Linux 6.10. */
static int give_name(int draft_fd, int folder_fd, const char *name) {
    return linkat(AT_FDCWD, path_of_fd(draft_fd).text, folder_fd, name, AT_SYMLINK_FOLLOW);
}

int draft_publish(int draft_fd, int folder_fd, const char *name) {
    if (give_name(draft_fd, folder_fd, name) == 0)
        return 0;
    if (errno != EEXIST)
        return -1;
    /* A link cannot replace, so between two system calls the draft has a spare name. */
    char spare[sizeof SPARE_PREFIX + SPARE_DIGITS] = SPARE_PREFIX;
    text_random(spare + sizeof SPARE_PREFIX - 1, SPARE_DIGITS);
    if (give_name(draft_fd, folder_fd, spare) < 0)
        return -1;
    if (renameat(folder_fd, spare, folder_fd, name) == 0)
        return 0;
    int cause = errno;
    (void)unlinkat(folder_fd, spare, 0);
    errno = cause;
    return -1;
}
