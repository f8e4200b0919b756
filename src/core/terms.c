#include "core/terms.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"

int limits_narrow(const struct wb_limits *allowed, const struct wb_limits *requested,
                  const struct wb_capabilities *can, struct wb_limits *limits,
                  struct wb_error *err) {
    for (int cap = 0; cap < WB_CAP_COUNT; cap++) {
        const struct wb_cap_info *info = &wb_caps[cap];
        enum wb_cap_support support = cap < WB_PROVIDER_CAPS ? can->caps[cap] : WB_CAP_SETTABLE;
        uint64_t wanted = requested->of[cap], most = allowed->of[cap];
        if (most && wanted > most)
            return wb_fail(err, WB_INVALID, "limits.%s: %s is above the template's %s", info->name,
                           unit_format(info->unit, wanted).text,
                           unit_format(info->unit, most).text);
        if (wanted && support == WB_CAP_ABSENT)
            return wb_fail(err, WB_UNSUPPORTED, "limits.%s: the provider cannot enforce it",
                           info->name);
        if (wanted && wanted < most && support == WB_CAP_FIXED)
            return wb_fail(err, WB_UNSUPPORTED,
                           "limits.%s: the provider cannot lower it for a claim", info->name);
        limits->of[cap] = support == WB_CAP_ABSENT ? 0 : wanted ? wanted : most;
    }
    return 0;
}

struct wb_limits limits_clamp(const struct wb_limits *allowed, const struct wb_limits *requested) {
    struct wb_limits clamped;
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        clamped.of[cap] = MIN(requested->of[cap], allowed->of[cap] ?: NEVER);
    return clamped;
}

static int check_bound(const char *name, enum wb_unit unit, bool given, uint64_t wanted,
                       uint64_t most, struct wb_error *err) {
    if (!given || wanted <= most)
        return 0;
    return wb_fail(err, WB_INVALID, "%s: %s is above the template's %s", name,
                   wanted == NEVER ? "never" : unit_format(unit, wanted).text,
                   unit_format(unit, most).text);
}

int policy_check(const struct wb_policy *allowed, const struct policy_request *request,
                 struct wb_error *err) {
    const struct wb_policy *wanted = &request->values;
    uint64_t given = request->given;
    if (given & POLICY_WHEN && allowed->when == WB_SAVE_NEVER && wanted->when != WB_SAVE_NEVER)
        return wb_fail(err, WB_INVALID, "checkpoint.when: the template says never");
    if (check_bound("idle.suspend", WB_UNIT_MS, given & POLICY_SUSPEND, wanted->suspend_ms,
                    allowed->suspend_ms, err) < 0 ||
        check_bound("idle.hibernate", WB_UNIT_MS, given & POLICY_HIBERNATE, wanted->hibernate_ms,
                    allowed->hibernate_ms, err) < 0 ||
        check_bound("checkpoint.keep", WB_UNIT_COUNT, given & POLICY_KEEP, wanted->keep,
                    allowed->keep, err) < 0)
        return -1;
    return check_bound("checkpoint.retain", WB_UNIT_MS, given & POLICY_RETAIN, wanted->retain_ms,
                       allowed->retain_ms, err);
}

static uint64_t clamp(bool given, uint64_t wanted, uint64_t most) {
    return given ? MIN(wanted, most) : most;
}

struct wb_policy policy_clamp(const struct wb_policy *allowed,
                              const struct policy_request *request) {
    const struct wb_policy *wanted = &request->values;
    uint64_t given = request->given;
    struct wb_policy policy = {
        .suspend_ms = clamp(given & POLICY_SUSPEND, wanted->suspend_ms, allowed->suspend_ms),
        .hibernate_ms =
            clamp(given & POLICY_HIBERNATE, wanted->hibernate_ms, allowed->hibernate_ms),
        .when =
            given & POLICY_WHEN && allowed->when != WB_SAVE_NEVER ? wanted->when : allowed->when,
        .keep = clamp(given & POLICY_KEEP, wanted->keep, allowed->keep),
        .retain_ms = clamp(given & POLICY_RETAIN, wanted->retain_ms, allowed->retain_ms),
    };
    strings_extend(&policy.exclude, (given & POLICY_EXCLUDE ? wanted : allowed)->exclude.items);
    return policy;
}
