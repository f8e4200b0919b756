/* docker.h: sandboxes as containers of a Docker engine. See docs/docker.md. */
#pragma once

#include "providers/providers.h"

/* It asks nothing of the engine, which may be down. */
wb_provider_opener docker_open;
provider_examiner docker_examine;
