/* The workload can write the folder too, so whatever is found there may be a link or a FIFO. */
#include "agent/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"

#define FILE_MODE 0644

static int open_folder(void) {
    (void)unlink(GATE_FOLDER); /* anything but a folder */
    if (mkdir(GATE_FOLDER, 0755) < 0 && errno != EEXIST)
        return -1;
    return open(GATE_FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW);
}

static bool holds(int folder, const char *name, const char *text) {
    size_t size = strlen(text);
    struct stat file;
    AUTO_FD int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &file) < 0 || file.st_mode != (S_IFREG | FILE_MODE) ||
        file.st_size != (off_t)size)
        return false;
    AUTO_FREE char *found = xcalloc(size, 1);
    return fd_read_all(fd, found, size) == (ssize_t)size && memcmp(found, text, size) == 0;
}

static int replace(int folder, const char *name, const char *text) {
    char draft[18] = ".";
    text_random(draft + 1, sizeof draft - 2);
    AUTO_FD int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL, FILE_MODE);
    if (fd >= 0 && fd_write_all(fd, text, strlen(text)) == 0 &&
        renameat(folder, draft, folder, name) == 0)
        return 0;
    int cause = errno;
    (void)unlinkat(folder, draft, 0);
    errno = cause;
    return -1;
}

static int install(const char *path, const char *text, struct wb_error *err) {
    if (!*text)
        return 0;
    const char *name = basename(path);
    AUTO_FD int folder = open_folder();
    if (folder < 0 || (!holds(folder, name, text) && replace(folder, name, text) < 0))
        return wb_fail_errno(err, "cannot write %s in the sandbox", path);
    return 0;
}

int trust_install(const struct gate_spec *spec, struct wb_error *err) {
    size_t length = strlen(spec->roots);
    bool mid_line = length > 0 && spec->roots[length - 1] != '\n';
    AUTO_FREE char *bundle = xasprintf("%s%s%s", spec->roots, mid_line ? "\n" : "", spec->extra);
    int result = install(GATE_EXTRA_PATH, spec->extra, err);
    if (*bundle &&
        install(GATE_APT_PATH, "Acquire::https::CAInfo \"" GATE_BUNDLE_PATH "\";\n", err) < 0)
        result = -1;
    return install(GATE_BUNDLE_PATH, bundle, err) < 0 ? -1 : result;
}
