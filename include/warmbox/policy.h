/* policy.h: when a session sleeps, and how its files are saved. */
#pragma once

#include <stdint.h>

#include "base/strings.h"
#include "base/units.h"

enum wb_save_when { WB_SAVE_ON_CALL, WB_SAVE_WHEN_IDLE, WB_SAVE_NEVER };

/* As settings and requests spell them. It ends with NULL. */
extern const char *const wb_save_when_names[];

#define WB_MIN_IDLE_MS UINT64_C(100)
#define WB_MAX_IDLE_MS (365 * DAY_MS)
#define WB_MAX_KEEP 1000
#define WB_MAX_RETAIN_MS (365 * DAY_MS)
#define WB_MAX_EXCLUDES 64

struct wb_policy {
    uint64_t suspend_ms, hibernate_ms; /* after the last activity; or NEVER */
    enum wb_save_when when;
    uint64_t keep;          /* unnamed checkpoints: at least 1 */
    uint64_t retain_ms;     /* after an end other than a delete */
    struct strings exclude; /* patterns: see base/exclude.h */
};
