/* narrow.h: lowers a sandbox's caps. Its handle holds those in force, so that only the ones that
 * differ are touched. A limit of 0 leaves that cap as it is. */
#pragma once

#include "providers/host/spawner.h"
#include "providers/native/cgroup.h"

void narrow_remember(struct wb_sandbox *sandbox, const struct wb_limits *limits);
bool narrow_is_needed(const struct wb_sandbox *sandbox, const struct wb_limits *limits);

/* Sets those of the errand's limits that cgroups enforce and that differ from `before`. */
int narrow_cgroup(const struct cgroup *cgroup, const struct errand *errand,
                  const struct wb_limits *before, struct wb_error *err);
/* For a builder, which it uses up. After a failure some caps may be lower, and none is higher. */
int narrow_sandbox(const struct workshop *shop, struct errand *errand, struct wb_error *err);
