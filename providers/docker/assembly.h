/* assembly.h: builds a sandbox.
 *
 * Its three writable folders must share one tmpfs, and an engine can mount only the whole of a
 * volume. So an usher, a container that lasts a moment, keeps a volume mounted and makes the
 * folders in it. The sandbox binds those from the engine's own mount, and the volume is removed:
 * the tmpfs then lives in the sandbox alone. */
#pragma once

#include "providers/docker/yard.h"

/* Blocks. What a failure leaves is for inventory_remove. */
int assembly_build(const struct yard *yard, struct wb_sandbox *sandbox,
                   const struct wb_sandbox_spec *spec, struct wb_error *err);
