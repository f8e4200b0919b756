/* unlock.h: lets an agent with no capability read what its user has made unreadable. The modes are
 * changed only while the workload is held, and the index keeps the true ones. */
#pragma once

#include "volume/index.h"

void unlock_allow(bool allow);
/* Does nothing where the agent can read it anyway. If it fails, so will the read. */
void unlock(struct node *node, const char *path);
void unlock_undo_all(void);
