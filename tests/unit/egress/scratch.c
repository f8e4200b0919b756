#include "scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/memory.h"
#include "support/process.h"

static char *folder;

char *scratch_folder(void) {
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = xasprintf("%s/warmbox-egress-XXXXXX", parent ? parent : "/tmp");
        cr_assert(mkdtemp(folder));
    }
    return folder;
}

const char *scratch_path(const char *name) {
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    return path;
}

void scratch_write(const char *name, const char *text) {
    AUTO_FD int fd = open(scratch_path(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    cr_assert(fd >= 0 && dprintf(fd, "%s", text) >= 0);
}

void scratch_remove(void) {
    if (folder)
        (void)process_wait(process_start(ARGV("rm", "-rf", folder), -1, -1, -1));
    free(folder);
    folder = NULL;
}
