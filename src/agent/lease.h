/* lease.h: the two deadlines, which the agent keeps whether or not a daemon lives. */
#pragma once

#include "wire/message.h"

void lease_apply(const struct lease *lease);
bool lease_is_claimed(void);
/* WB_CONFLICT while it is frozen. */
int lease_check_thawed(struct wb_error *err);

void lease_watch(void);
/* Freezes, or ends the sandbox, when it is time. */
void lease_advance(void);
/* Kills the workload and exits. */
_Noreturn void lease_end(void);
