/* handle.h: a sandbox's handle as the record of the caps in force, so that narrowing touches only
 * the ones that differ. A wanted limit of 0 leaves that cap as it is. */
#pragma once

#include <warmbox/provider.h>

void handle_remember(struct wb_sandbox *sandbox, const struct wb_limits *limits);
struct wb_limits handle_recall(const struct wb_sandbox *sandbox);
bool handle_differs(const struct wb_sandbox *sandbox, const struct wb_limits *wanted);
/* Replaces each 0 with the limit in force. WB_INVALID for one that is higher, or too low. */
int handle_fill_in(const struct wb_sandbox *sandbox, struct wb_limits *wanted,
                   struct wb_error *err);
