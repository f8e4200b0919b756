/* spawn.h: starts a job's process. */
#pragma once

#include "agent/tree.h"
#include "wire/message.h"

/* The agent's ends of a process's standard streams: non-blocking, or -1 where there is none. */
struct plumbing {
    int input;
    int output[STREAM_COUNT];
};

/* Never waits for the child, which may be throttled. So a program that cannot be run reports that
 * as a shell would: on its standard error, and with status 126 or 127. */
int spawn(const struct job_spec *spec, struct tree *tree, struct plumbing *ends,
          struct wb_error *err);
