/* rootfs.h: the files that a sandbox sees. */
#pragma once

#include <warmbox/error.h>

#define ROOTFS_WORKSPACE "/workspace"
#define ROOTFS_HOME "/home/user"
#define ROOTFS_HOSTNAME "sandbox"

/* Builds the root around the mount `volume`, leaves the host's for it, and enters the workspace.
 * For PID 1 of new namespaces, while it has its capabilities. */
int rootfs_enter(int volume, struct wb_error *err);
