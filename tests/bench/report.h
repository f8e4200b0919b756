/* report.h: the results, as Markdown on standard output. */
#pragma once

#include "race.h"

/* The first series is the baseline. */
void report_times(const struct series *all, size_t count);

struct figure {
    const char *name;
    double value;
};

/* `figures` ends with an empty one. */
void report_figures(const char *unit, const struct figure *figures);
#define FIGURES(...) ((const struct figure[]){ __VA_ARGS__, { 0 } })

/* These print the verdict on a target, and return whether it was met. */
bool report_target(const char *what, double value, double at_most);
bool report_minimum(const char *what, double value, double at_least);
/* `folder` held the daemons' state. */
void report_machine(const char *folder);
