#include "providers/host/headroom.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/memory.h"
#include "base/units.h"

#define MAX_FILE_BYTES (64 * KIB)

/* The number after `label`, or `otherwise`. */
static uint64_t number_in(const struct buffer *file, const char *label, uint64_t otherwise) {
    const char *found = strstr(buffer_text(file), label);
    char *end = NULL;
    uint64_t number = found ? strtoull(found + strlen(label), &end, 10) : 0;
    return found && end != found + strlen(label) ? number : otherwise;
}

static struct buffer read_file(const char *folder, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct buffer file = { 0 };
    (void)file_read(AT_FDCWD, path, MAX_FILE_BYTES, &file);
    return file;
}

struct wb_headroom headroom_of_host(struct wb_provider *provider) {
    (void)provider;
    AUTO_BUFFER struct buffer info = read_file("/proc", "meminfo");
    return (struct wb_headroom){ number_in(&info, "MemTotal:", NEVER / KIB) * KIB,
                                 number_in(&info, "MemAvailable:", NEVER / KIB) * KIB };
}

/* Cached files count as available, as they do in MemAvailable. */
static uint64_t used_in(const char *folder, bool is_v1) {
    AUTO_BUFFER struct buffer usage =
        read_file(folder, is_v1 ? "memory.usage_in_bytes" : "memory.current");
    AUTO_BUFFER struct buffer stat = read_file(folder, "memory.stat");
    uint64_t cached = number_in(&stat, is_v1 ? "\ntotal_inactive_file " : "\ninactive_file ", 0) +
                      number_in(&stat, is_v1 ? "\ntotal_active_file " : "\nactive_file ", 0);
    return clock_until(cached, number_in(&usage, "", 0));
}

struct wb_headroom headroom_of_cgroup(const char *folder, bool is_v1) {
    struct wb_headroom least = headroom_of_host(NULL);
    uint64_t host_total = least.total;
    AUTO_FREE char *path = xstrdup(folder);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        AUTO_BUFFER struct buffer file =
            read_file(path, is_v1 ? "memory.limit_in_bytes" : "memory.max");
        uint64_t limit = number_in(&file, "", NEVER);
        if (limit >= host_total)
            continue;
        uint64_t available = clock_until(used_in(path, is_v1), limit);
        least = (struct wb_headroom){ MIN(least.total, limit), MIN(least.available, available) };
    }
    return least;
}
