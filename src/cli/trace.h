/* trace.h: when claims arrived, from a file in any of the forms that docs/pools.md lists. */
#pragma once

#include <stddef.h>

#include <warmbox/error.h>

#include "base/units.h"

#define TRACE_MAX_BYTES (256 * MIB)
#define TRACE_MAX_DAYS 400

struct trace {
    double *arrivals; /* seconds from the first, in order; at least two */
    size_t count;
};

/* It alters `text`, which has a NUL after its `size` bytes. With a `template`, only events of that
 * one count. `trace` starts zeroed, and needs `done` either way. */
int trace_parse(struct trace *trace, char *text, size_t size, const char *template,
                struct wb_error *err);
void trace_done(struct trace *trace);
