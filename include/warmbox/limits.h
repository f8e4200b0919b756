/* limits.h: the caps on a sandbox. */
#pragma once

#include <stdint.h>

enum wb_cap {
    WB_CAP_CPU,      /* thousandths of a core */
    WB_CAP_MEMORY,   /* bytes */
    WB_CAP_PIDS,     /* processes and threads */
    WB_CAP_DISK,     /* bytes */
    WB_CAP_LIFETIME, /* milliseconds */
    WB_CAP_COMMAND,  /* milliseconds */
    WB_CAP_OUTPUT,   /* bytes kept of each stream of a command */
    WB_CAP_COST,     /* billionths of a dollar */
    WB_CAP_COUNT
};

/* Providers enforce the caps before this one, and the agent enforces the rest through its lease. */
#define WB_PROVIDER_CAPS WB_CAP_LIFETIME
#define WB_CAP_BIT(cap) (1U << (cap))

struct wb_limits {
    uint64_t of[WB_CAP_COUNT]; /* 0 is "not given" in a request, and "not enforced" in a session */
};

enum wb_unit { WB_UNIT_COUNT, WB_UNIT_CORES, WB_UNIT_BYTES, WB_UNIT_MS, WB_UNIT_USD };

struct wb_cap_info {
    const char *name; /* as in settings and requests */
    enum wb_unit unit;
    uint64_t initial, min, max;
};

extern const struct wb_cap_info wb_caps[WB_CAP_COUNT];
