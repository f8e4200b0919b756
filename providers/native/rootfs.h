/* rootfs.h: the files that a sandbox sees. */
#pragma once

#include "providers/native/graft.h"
#include "providers/native/layers.h"

#define ROOTFS_WORKSPACE "/workspace"
#define ROOTFS_HOME "/home/user"
#define ROOTFS_ROOT_HOME "/root"
#define ROOTFS_HOSTNAME "sandbox"

/* Builds the root from the layers, or for NULL from the host's software, around the mount `volume`
 * and the grafts. Then leaves the host's root for it, and enters the workspace. For PID 1 of new
 * namespaces, while it has its capabilities. */
int rootfs_enter(int volume, const struct layers *layers, const struct grafts *grafts,
                 struct wb_error *err);
