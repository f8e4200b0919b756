#include <warmbox/limits.h>
#include <warmbox/policy.h>

#include "base/units.h"

const struct wb_cap_info wb_caps[WB_CAP_COUNT] = {
    [WB_CAP_CPU] = { "cpu", WB_UNIT_CORES, 1000, 10, 1024000 },
    [WB_CAP_MEMORY] = { "memory", WB_UNIT_BYTES, GIB, 4 * MIB, 4096 * GIB },
    [WB_CAP_PIDS] = { "pids", WB_UNIT_COUNT, 512, 1, 1000000 },
    [WB_CAP_DISK] = { "disk", WB_UNIT_BYTES, 2 * GIB, MIB, 4096 * GIB },
    [WB_CAP_LIFETIME] = { "lifetime", WB_UNIT_MS, 7 * DAY_MS, 100, 365 * DAY_MS },
    [WB_CAP_COMMAND] = { "command", WB_UNIT_MS, 10 * MINUTE_MS, 1, 365 * DAY_MS },
    [WB_CAP_OUTPUT] = { "output", WB_UNIT_BYTES, 4 * MIB, 16, 64 * MIB },
    [WB_CAP_COST] = { "cost", WB_UNIT_USD, 0, USD / 1000000, MAX_USD },
};

const char *const wb_save_when_names[] = { "call", "idle", "never", NULL };
