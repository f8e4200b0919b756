#include "api/gate_fields.h"

#include <string.h>

#include "base/memory.h"
#include "config/secret.h"

#define MAX_SECRET_BYTES (64 * KIB)

int field_egress(const json_t *object, struct allowlist *list, struct wb_error *err) {
    json_t *given = field(object, "egress"), *entry;
    if (json_is_object(given) && fields_check(given, NAMES("allow"), err) < 0)
        return wb_explain(err, "egress");
    json_t *entries = json_is_object(given) ? field(given, "allow") : given;
    if (given && !json_is_array(entries))
        return wb_fail(err, WB_INVALID, "egress: it must be {\"allow\": [...]}, or that list");
    size_t i;
    json_array_foreach(entries, i, entry)
        if (allowlist_add(list, entry, err) < 0)
            return wb_explain(err, "egress.allow[%zu]", i);
    return 0;
}

int field_credentials(const json_t *object, struct strings *names, struct wb_error *err) {
    const json_t *given = field(object, "credentials"), *name;
    if (given && !json_is_array(given))
        return wb_fail(err, WB_INVALID, "credentials: it must be a list of names");
    if (json_array_size(given) > CONFIG_MAX_TEMPLATE_CREDENTIALS)
        return wb_fail(err, WB_TOO_LARGE, "credentials: more than %d",
                       CONFIG_MAX_TEMPLATE_CREDENTIALS);
    size_t i;
    json_array_foreach(given, i, name) {
        if (field_check_text(name, err) < 0)
            return wb_explain(err, "credentials[%zu]", i);
        strings_push(names, xstrdup(json_string_value(name)));
    }
    return 0;
}

/* A token that was read from a file comes with its newline. */
static int read_secret(const char *name, const json_t *given, struct strings *secrets,
                       struct wb_error *err) {
    if (field_check_text(given, err) < 0)
        return -1;
    AUTO_SECRET char *secret =
        secret_parse(json_string_value(given), json_string_length(given), err);
    if (!secret)
        return -1;
    strings_push(secrets, xasprintf("%s=%s", name, secret));
    return 0;
}

int field_secrets(const json_t *object, struct strings *secrets, struct wb_error *err) {
    json_t *given = field(object, "secrets"), *value;
    if (json_is_array(given) && json_array_size(given) == 0)
        return 0;
    if (given && !json_is_object(given))
        return wb_fail(err, WB_INVALID, "secrets: it must map credentials' names to strings");
    size_t total = 0;
    const char *name;
    json_object_foreach(given, name, value) {
        total += json_string_length(value);
        if (secrets->count == CONFIG_MAX_TEMPLATE_CREDENTIALS || total > MAX_SECRET_BYTES)
            return wb_fail(err, WB_TOO_LARGE, "secrets: more than %d, or 64KiB in all",
                           CONFIG_MAX_TEMPLATE_CREDENTIALS);
        if (strchr(name, '=') || strlen(name) >= CONFIG_NAME_SIZE)
            return wb_fail(err, WB_INVALID, "secrets: each key must be a credential's name");
        if (read_secret(name, value, secrets, err) < 0)
            return wb_explain(err, "secrets.%s", name);
    }
    return 0;
}
