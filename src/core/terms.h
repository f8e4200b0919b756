/* terms.h: what a session gets, from what it asks for and what its template allows.
 *
 * A new request is granted or refused, never clamped or skipped. One that was granted once meets a
 * template that may have changed, and then gets no more than that allows. */
#pragma once

#include <stdbool.h>

#include <warmbox/policy.h>
#include <warmbox/provider.h>

/* The limits in force at a provider with these capabilities. */
int limits_narrow(const struct wb_limits *allowed, const struct wb_limits *requested,
                  const struct wb_capabilities *can, struct wb_limits *limits,
                  struct wb_error *err);
struct wb_limits limits_clamp(const struct wb_limits *allowed, const struct wb_limits *requested);

/* These numbers are stored. */
enum policy_field {
    POLICY_SUSPEND = 1,
    POLICY_HIBERNATE = 2,
    POLICY_WHEN = 4,
    POLICY_KEEP = 8,
    POLICY_RETAIN = 16,
    POLICY_EXCLUDE = 32,
};

struct policy_request {
    uint64_t given; /* the policy_fields that it has; the rest are inherited */
    struct wb_policy values;
};

int policy_check(const struct wb_policy *allowed, const struct policy_request *request,
                 struct wb_error *err);
/* The caller releases its `exclude`. */
struct wb_policy policy_clamp(const struct wb_policy *allowed,
                              const struct policy_request *request);
