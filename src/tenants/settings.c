/* A run-time tenant's templates and quotas, as Redis holds them. What has no limit is left out. */
#include "base/clock.h"
#include "base/text.h"
#include "loop/json.h"
#include "tenants/private.h"

static json_t *encode_quota(uint64_t quota) {
    return quota == NEVER ? NULL : json_integer((json_int_t)quota);
}

static json_t *encode_budget(const struct budget *budget) {
    return json_pack("{so* so* ss}", "usd", encode_quota(budget->usd), "pools_usd",
                     encode_quota(budget->pools_usd), "per", period_names[budget->per]);
}

char *settings_encode(const struct tenant_config *settings) {
    json_auto_t *object = json_pack(
        "{so so* so* so* so*}", "budget", encode_budget(&settings->budget), "templates",
        settings->has_templates ? json_of_strings(&settings->templates) : NULL, "max_sessions",
        encode_quota(settings->max_sessions), "max_storage_bytes",
        encode_quota(settings->max_storage_bytes), "max_rate", encode_quota(settings->max_rate));
    return json_dumps(object, JSON_COMPACT);
}

static uint64_t decode_quota(const json_t *object, const char *name) {
    const json_t *quota = json_object_get(object, name);
    return quota ? (uint64_t)json_integer_value(quota) : NEVER;
}

static struct budget decode_budget(const json_t *object) {
    int per = text_index(json_string_value(json_object_get(object, "per")), period_names);
    return (struct budget){ decode_quota(object, "usd"), decode_quota(object, "pools_usd"),
                            per < 0 ? PER_MONTH : (enum period)per };
}

void settings_replace(struct tenant *tenant, const char *encoded) {
    json_auto_t *object = encoded ? json_loads(encoded, 0, NULL) : NULL;
    const json_t *templates = json_object_get(object, "templates");
    strings_done(&tenant->settings.templates);
    tenant->has_settings = object != NULL;
    tenant->settings = (struct tenant_config){
        .name = tenant->id,
        .has_templates = templates != NULL,
        .templates = json_to_strings(templates),
        .max_sessions = decode_quota(object, "max_sessions"),
        .max_storage_bytes = decode_quota(object, "max_storage_bytes"),
        .max_rate = decode_quota(object, "max_rate"),
        .budget = decode_budget(json_object_get(object, "budget")),
    };
}

char *revision_encode(const struct budget *budget) {
    json_auto_t *object = encode_budget(budget);
    return json_dumps(object, JSON_COMPACT);
}

void revision_replace(struct tenant *tenant, const char *encoded) {
    json_auto_t *object = encoded ? json_loads(encoded, 0, NULL) : NULL;
    tenant->has_revised_budget = object != NULL;
    tenant->revised_budget = decode_budget(object);
}
