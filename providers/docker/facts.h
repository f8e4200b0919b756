/* facts.h: what an engine says of itself, and whether that will do. */
#pragma once

#include "providers/docker/api.h"

json_t *facts_fetch(struct docker_api *api, uint64_t timeout_ms, struct wb_error *err);
bool facts_have_live_restore(const json_t *facts);
/* An engine that cannot enforce a cap only warns, and starts the container without it. */
int facts_check_caps(const json_t *facts, struct wb_error *err);
