/* descendants.h: reaches a process tree where there is no cgroup. None of it includes the root. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct process {
    pid_t pid, parent;
    char state;         /* as in /proc, before it was stopped here */
    uint64_t cpu_ticks; /* with those of the children that it has waited for */
};

struct descendants {
    struct process *all; /* each after its parent */
    size_t count;
};

void descendants_done(struct descendants *found);
#define AUTO_DESCENDANTS __attribute__((cleanup(descendants_done)))

struct descendants descendants_list(pid_t root);
/* Each is stopped as it is found, so that none can fork its way out. */
struct descendants descendants_stop(pid_t root);
void descendants_kill(pid_t root);

/* Whether it runs on although it was sent SIGSTOP. */
bool process_is_loose(pid_t pid);
/* Whether any of its threads is in one of the `states`. */
bool process_has_thread_in(pid_t pid, const char *states);
