/* watch.h: notices at once when the engine stops, and remembers what it last said of itself. */
#pragma once

#include <warmbox/provider.h>

#include "providers/docker/api.h"

struct watch;

/* These two are for the loop's thread. */
struct watch *watch_new(const struct wb_provider_context *context, struct docker_api *api,
                        struct wb_error *err);
void watch_close(struct watch *watch); /* accepts NULL */

/* Watches the engine that runs now, unless it does so already, and only then blocks. */
int watch_renew(struct watch *watch, uint64_t timeout_ms, struct wb_error *err);
/* Whether the engine, when it starts again, will stop the containers that it finds. */
bool watch_expects_loss(struct watch *watch);
/* Fails if the engine would ignore a cap. */
int watch_check_caps(struct watch *watch, struct wb_error *err);
