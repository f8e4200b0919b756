/* engine.h: the engine that these tests share. A test that stops an engine starts its own.
 *
 * Every test runs in the shared engine's network, so that engine reaches a test's registry. */
#pragma once

#include "support/docker.h"

/* Its `host`. Other tests use it at the same time, so count only what has your own label. It skips
 * the test for an ordinary user. */
const char *shared_engine(void);
