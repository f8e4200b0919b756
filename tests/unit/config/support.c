#include "support.h"

#include <libgen.h>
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

void warned(const char *yaml, const char *expected) {
    struct config *config = load(yaml);
    cr_assert_eq(config->warnings.count, expected ? 1 : 0, "%.200s", yaml);
    if (expected)
        cr_expect(strstr(config->warnings.items[0], expected), "got %s", config->warnings.items[0]);
    config_free(config);
}

char *source_path(const char *name) {
    /* The build folder links to each library's sources. */
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    return xasprintf("%s/../headers/config/config/../../%s", dirname(program), name);
}
