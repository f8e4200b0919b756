/* narrow.h: lowers a sandbox's caps. Its handle holds those in force, so that only the ones that
 * differ are touched. A limit of 0 leaves that cap as it is. */
#pragma once

#include "providers/host/spawner.h"
#include "providers/native/cgroup.h"

void narrow_remember(struct wb_sandbox *sandbox, const struct wb_limits *limits);
bool narrow_is_needed(const struct wb_sandbox *sandbox, const struct wb_limits *limits);

/* Sets those limits that cgroups enforce and that differ. */
int narrow_cgroup(const struct cgroup *cgroup, const struct wb_limits *from,
                  const struct wb_limits *to, bool on_disk, struct wb_error *err);
/* For a builder, which it uses up. WB_INVALID leaves every cap as it was. */
int narrow_sandbox(const struct workshop *shop, struct errand *errand, struct wb_error *err);
