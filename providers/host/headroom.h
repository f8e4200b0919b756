/* headroom.h: how much memory is left on this host. */
#pragma once

#include <warmbox/provider.h>

/* For a vtable. */
struct wb_headroom headroom_of_host(struct wb_provider *provider);
/* Less, if this cgroup or one above it has a limit that is nearer. */
struct wb_headroom headroom_of_cgroup(const char *folder, bool is_v1);
