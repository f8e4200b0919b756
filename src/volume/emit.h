/* emit.h: writes what the index has noted as a stream of changes. It is true only if the volume
 * stays as the scan found it. */
#pragma once

#include "base/buffer.h"
#include "volume/index.h"

/* What changed after round `since`; or everything, if `anew`. */
void emit_begin(uint32_t since, bool anew, struct buffer *out);
/* Writes one entry or piece. Returns 1 while there are more, then 0; or -1. */
int emit_step(struct wb_error *err);
void emit_end(void);
