/* usage.h: the CPU time of a process and its descendants, by the scheduler's own count. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Threads that have ended are not counted. */
struct usage {
    uint64_t own_ns;
    uint64_t all_ns;  /* with its descendants */
    size_t processes; /* itself included */
};

struct usage usage_read(pid_t pid);
