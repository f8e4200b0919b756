/* runtime.h: the rivals, which start a container for each command.
 *
 * Both get what a native sandbox has: every namespace, and the host's /usr read-only in a root of
 * their own. crun gets the default caps too. Neither pays for a seccomp filter or a volume. */
#pragma once

#include <stdint.h>

/* Makes a root and a bundle in `folder`. For root it also moves the caller into namespaces in which
 * crun sees no cgroup but the caller's, so start the daemon first. */
void runtime_prepare(const char *folder);

struct runtime_times {
    uint64_t output_us; /* until the word arrived */
    uint64_t exit_us;   /* until the runtime had cleaned up and ended */
};

/* Each runs `echo WORD`, and fails unless the word comes back. */
struct runtime_times runtime_time_crun(const char *folder, const char *word);
struct runtime_times runtime_time_bwrap(const char *folder, const char *word);
