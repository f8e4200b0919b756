/* cramped.h: how the agent lasts where it shares its caps with the workload. Until cramped_init,
 * none of this does anything more than fork. */
#pragma once

#include <sys/types.h>

int cramped_init(void);
/* Like fork, but the OOM killer prefers the child to the agent, and at the process cap the child
 * gets the spare slot. */
pid_t cramped_fork(void);
/* Takes a spare slot again, if it has none and one is free. */
void cramped_reserve(void);
