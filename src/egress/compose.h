/* compose.h: words a fetch as a client of the proxy would. Pure. */
#pragma once

#include "egress/egress.h"

/* Appends the head, which is then known to pass for what it was meant to be. It fails with
 * WB_INVALID or WB_TOO_LARGE, and quotes no header's value. */
int compose_head(const struct fetch_request *request, struct buffer *out, struct wb_error *err);
