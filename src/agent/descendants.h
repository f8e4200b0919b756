/* descendants.h: reaches a process tree where there is no cgroup. */
#pragma once

#include <sys/types.h>

/* Signals all that descends from `root`, but not `root`. Each is stopped as it is found, so that
 * none can fork its way out. */
void descendants_signal(pid_t root, int signal);
