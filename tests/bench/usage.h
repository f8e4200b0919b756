/* usage.h: what a process has used, by the kernel's own count. */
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
/* The most memory that it has had resident at once. */
double usage_peak_mib(pid_t pid);
