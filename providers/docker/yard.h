/* yard.h: what the operations of one docker provider share. It is fixed once the provider is open.
 *
 * A sandbox is a folder (host/sandbox_dir.h) and a container. While it is built it also has a
 * volume and an usher. All that is in the engine carries its id in a label. */
#pragma once

#include "config/config.h"
#include "providers/docker/api.h"
#include "providers/docker/watch.h"

#define DOCKER_SANDBOX_LABEL "warmbox.sandbox"
#define USHER_SUFFIX ".usher"

struct yard {
    struct docker_api *api;
    struct watch *watch;
    char *runtime; /* or NULL */
    enum provider_link link;
    char *filters; /* the setting of LAUNCH_FILTERS */
    char *sandboxes_path;
    int sandboxes;
};

/* Takes a zeroed one. Call yard_done even if this fails. */
int yard_init(struct yard *yard, const struct wb_provider_context *context,
              const struct provider_config *config, struct wb_error *err);
void yard_done(struct yard *yard);

/* Of a sandbox's container and volume. The caller frees it. */
char *yard_name(const struct yard *yard, const char *id);
