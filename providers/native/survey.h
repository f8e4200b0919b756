/* survey.h: finds what must be hidden within a host path. It reads names, and no contents. */
#pragma once

#include <stdbool.h>

#include <warmbox/error.h>

#include "base/strings.h"

#define SURVEY_MAX_NAMES 5000000 /* in all of one sandbox's paths */
#define SURVEY_MAX_HIDDEN 1000   /* likewise */
#define SURVEY_MAX_DEPTH 128     /* a folder further down is hidden */

/* What one sandbox's surveys have used of those limits. It starts zeroed. */
struct survey_tally {
    size_t names, hidden;
};

/* Walks `path`, which has no link in it and is open as `top`. Appends what it finds to `hidden`, as
 * what follows `path`: places for secrets, sockets, FIFOs, folders that cannot be looked into and,
 * if `writable`, programs that carry a privilege. WB_INVALID past a limit. */
int survey_take(int top, const char *path, bool writable, struct survey_tally *tally,
                struct strings *hidden, struct wb_error *err);
