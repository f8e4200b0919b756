#include "providers/providers.h"

#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"
#include "providers/docker/docker.h"
#include "providers/local/local.h"
#include "providers/native/native.h"

static const struct provider_type {
    const char *name;
    wb_provider_opener *open;
    provider_examiner *examine;
    const struct spawner_role *spawner;
} types[] = {
    { "native", native_open, native_examine, &native_role },
    { "local", local_open, local_examine, &local_role },
    { "docker", docker_open, docker_examine, NULL },
};

static const struct provider_type *type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(types[i].name, name))
            return &types[i];
    return NULL;
}

struct wb_provider *providers_open(const struct wb_provider_context *context,
                                   const struct provider_config *config, struct wb_error *err) {
    const struct provider_type *type = type_named(config->type);
    if (!type)
        wb_fail(err, WB_INVALID, "no provider has the type \"%s\"", config->type);
    return type ? type->open(context, config, err) : NULL;
}

void providers_run_helper(int argc, char **argv) {
    if (argc != 2 || !text_equal(argv[0], SPAWNER_NAME))
        return;
    const struct provider_type *type = type_named(argv[1]);
    if (type && type->spawner)
        spawner_serve(type->spawner);
}

void providers_examine(const struct provider_config *config,
                       void (*report)(const struct finding *finding, void *data), void *data) {
    const struct provider_type *type = type_named(config->type);
    if (type)
        type->examine(config, report, data);
    else
        report(&(struct finding){ FINDING_FAILURE, "type", "no provider has this type" }, data);
}
