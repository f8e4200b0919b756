#include "conformance/traces.h"

#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "conformance/rig.h"

size_t traces_named(const char *name) {
    char *tops[] = { "/sys/fs/cgroup", rig.state_dir, NULL };
    FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    CHECK(walk);
    size_t count = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        count += entry->fts_level > 0 && entry->fts_info != FTS_DP && strstr(entry->fts_name, name);
    (void)fts_close(walk);
    return count;
}

static size_t files_that_mention(const char *pattern, const char *text) {
    glob_t files = { 0 };
    size_t count = 0;
    (void)glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_BUFFER struct buffer contents = { 0 };
        (void)file_read(AT_FDCWD, files.gl_pathv[i], 16 * MIB, &contents); /* it may have gone */
        count += strstr(buffer_text(&contents), text) != NULL;
    }
    globfree(&files);
    return count;
}

size_t traces_of_loop_devices(void) {
    return files_that_mention("/sys/block/loop*/loop/backing_file", rig.deployment);
}

size_t traces_of_mounts(void) {
    return files_that_mention("/proc/self/mountinfo", rig.deployment);
}

size_t traces_of_sleepers(void) {
    AUTO_FREE char *name = xasprintf("sleeper-%s", rig.deployment);
    return files_that_mention("/proc/[0-9]*/cmdline", name);
}

void traces_check_none(const char *id) {
    CHECK(rig_listed(id) == 0);
    CHECK(traces_named(id) == 0);
    CHECK(traces_of_mounts() == 0);
    /* The kernel finishes these two by itself, and udev may be looking at the device. */
    AWAIT(traces_of_sleepers() == 0);
    AWAIT(traces_of_loop_devices() == 0);
}
