/* caps.h: a sandbox's caps as the resources of its container, which the agent shares. */
#pragma once

#include "providers/docker/yard.h"

int caps_check(const struct wb_limits *limits, struct wb_error *err);
/* The fields of a HostConfig with which a container can start. */
json_t *caps_at_start(const struct yard *yard, const struct wb_limits *limits);
/* Once it has started, takes back what the runtime needed for that. */
int caps_settle(const struct yard *yard, const char *name, const struct wb_limits *limits,
                struct wb_error *err);
/* The provider's `narrow`. */
int caps_narrow(const struct yard *yard, struct wb_sandbox *sandbox, struct wb_limits limits,
                struct wb_error *err);
