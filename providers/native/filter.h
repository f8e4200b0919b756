/* filter.h: the system calls that a sandbox may make. */
#pragma once

#include <warmbox/error.h>

#include "base/buffer.h"

/* Appends the filter's BPF program. Slow, so done once. */
int filter_compile(struct buffer *program, struct wb_error *err);
/* Puts this process and all its descendants under it. Needs no_new_privs. */
int filter_install(const struct buffer *program, struct wb_error *err);
