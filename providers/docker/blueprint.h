/* blueprint.h: what the engine is asked to create for a sandbox. */
#pragma once

#include "providers/docker/yard.h"

struct blueprint {
    const struct yard *yard;
    const char *id, *name;
    const struct wb_sandbox_spec *spec;
    json_t *image;  /* as the engine describes it */
    json_t *volume; /* likewise, once it has been created */
};

json_t *blueprint_volume(const struct blueprint *plan);
json_t *blueprint_usher(const struct blueprint *plan);
json_t *blueprint_container(const struct blueprint *plan);
