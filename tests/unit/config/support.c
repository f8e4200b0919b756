#include "support.h"

#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/memory.h"

struct config *try_bytes(const char *bytes, size_t size, struct wb_error *err) {
    AUTO_FD int fd = memfd_create("config", MFD_CLOEXEC);
    cr_assert(fd >= 0 && fd_write_all(fd, bytes, size) == 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return config_load(path, err);
}

struct config *load(const char *yaml) {
    struct wb_error err = { 0 };
    struct config *config = try_bytes(yaml, strlen(yaml), &err);
    cr_assert(config, "%.200s: %s", yaml, err.message);
    return config;
}

void refused(const char *yaml, const char *expected) {
    struct wb_error err = { 0 };
    cr_assert_null(try_bytes(yaml, strlen(yaml), &err), "accepted: %.200s", yaml);
    cr_expect(strstr(err.message, expected), "%.200s: got %s, not %s", yaml, err.message, expected);
}
