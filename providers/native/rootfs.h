/* rootfs.h: the files that a sandbox sees. */
#pragma once

#include "providers/native/graft.h"

#define ROOTFS_WORKSPACE "/workspace"
#define ROOTFS_HOME "/home/user"
#define ROOTFS_HOSTNAME "sandbox"

/* Builds the root around the mount `volume` and the grafts, leaves the host's for it,
 * and enters the workspace. For PID 1 of new namespaces, while it has its capabilities. */
int rootfs_enter(int volume, const struct grafts *grafts, struct wb_error *err);
