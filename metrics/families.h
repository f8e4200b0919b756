/* families.h: what each metric is called and what it means. */
#pragma once

#include <warmbox/metrics.h>

#define METRIC_MAX_LABELS 3

enum metric_type { METRIC_GAUGE, METRIC_COUNTER, METRIC_HISTOGRAM };

struct metric_family {
    const char *name;
    enum metric_type type;
    const char *labels[METRIC_MAX_LABELS + 1]; /* NULL-terminated */
    const char *help;
};

extern const struct metric_family metric_families[WB_METRIC_COUNT];
