/* draft.c: files that appear whole or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "files/operations.h"

#define SPARE_DIGITS 16

static const char *choose_spare(struct draft *draft) {
    text_random(stpcpy(draft->spare, DRAFT_SPARE_PREFIX), SPARE_DIGITS);
    return draft->spare;
}

struct draft draft_open(int folder_fd) {
    const int flags = O_WRONLY | O_CLOEXEC;
    struct draft draft = { openat(folder_fd, ".", flags | O_TMPFILE, 0600), folder_fd, "" };
    if (draft.fd < 0 && errno == EOPNOTSUPP)
        draft.fd = openat(folder_fd, choose_spare(&draft), flags | O_CREAT | O_EXCL, 0600);
    return draft;
}

void draft_done(struct draft *draft) {
    if (draft->fd >= 0 && *draft->spare)
        (void)unlinkat(draft->folder_fd, draft->spare, 0);
    fd_release(&draft->fd);
}

static bool is_on_volume(int fd) {
    struct stat file, workspace;
    return fstat(fd, &file) == 0 && stat(".", &workspace) == 0 && file.st_dev == workspace.st_dev;
}

int draft_set_mode(const struct draft *draft, mode_t mode) {
    if (!(mode & (S_ISUID | S_ISGID)) || is_on_volume(draft->fd))
        return fchmod(draft->fd, mode);
    errno = EPERM;
    return -1;
}

/* Through /proc, since AT_EMPTY_PATH needs a capability before Linux 6.10. */
static int give_name(const struct draft *draft, const char *name) {
    return linkat(AT_FDCWD, path_of_fd(draft->fd).text, draft->folder_fd, name, AT_SYMLINK_FOLLOW);
}

int draft_publish(struct draft *draft, const char *name) {
    if (!*draft->spare) {
        if (give_name(draft, name) == 0)
            return 0;
        /* A link cannot replace, so between two system calls any draft has a spare name. */
        if (errno != EEXIST || give_name(draft, choose_spare(draft)) < 0)
            return -1;
    }
    if (renameat(draft->folder_fd, draft->spare, draft->folder_fd, name) < 0)
        return -1;
    *draft->spare = '\0';
    return 0;
}
