#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "support.h"

static char folder[] = "/tmp/warmbox-config-XXXXXX";
static struct strings kept;

void files_begin(void) {
    cr_assert_not_null(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

void files_end(void) {
    (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    strings_done(&kept);
}

const char *format(const char *pattern, ...) {
    char *text;
    va_list args;
    va_start(args, pattern);
    int length = vasprintf(&text, pattern, args);
    va_end(args);
    cr_assert_geq(length, 0);
    strings_push(&kept, text);
    return text;
}

const char *path_of(const char *name) {
    return format("%s/%s", folder, name);
}

const char *file_of_bytes(const char *name, const char *bytes, size_t size) {
    const char *path = path_of(name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    cr_assert(fd >= 0 && fd_write_all(fd, bytes, size) == 0);
    return path;
}

const char *file_of(const char *name, const char *text) {
    return file_of_bytes(name, text, strlen(text));
}
