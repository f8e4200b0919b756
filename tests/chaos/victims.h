/* victims.h: SIGKILL for the processes of this test's daemon, and never for another.
 *
 * Each is pinned by a pidfd first and proved ours second, so a pid that is stale or has been reused
 * is not signalled. Each call returns whether it found its victim. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "chaos/dice.h"

/* Of a Session, as the API shows it. */
bool kill_agent_of(const json_t *session);
/* It may be in a pool, starting, or in the middle of a restore. */
bool kill_any_agent(struct dice *dice);
bool kill_redis(void);
/* These two start the daemon again. */
bool kill_daemon(void);
bool kill_everything(void);
