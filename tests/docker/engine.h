/* engine.h: the engine that these tests share. A test that stops an engine starts its own.
 *
 * Every test runs in the shared engine's network, so that engine reaches a test's registry. */
#pragma once

#include "support/docker.h"

/* Each skips the test for an ordinary user. */

/* Its `host`. Other tests use it at the same time, so count only what has your own label. */
const char *shared_engine(void);
/* Not yet started. It lasts until the test's process ends. */
struct docker *own_engine(void);
