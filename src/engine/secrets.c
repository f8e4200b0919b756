/* The secrets that come with sessions, and keeping every secret out of what is passed on. A record
 * holds them only sealed, in memory as in Redis. */
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"
#include "egress/vault.h"
#include "engine/private.h"
#include "loop/json.h"
#include "loop/log.h"

void secrets_forget(struct strings *secrets) {
    for (size_t i = 0; i < secrets->count; i++)
        explicit_bzero(secrets->items[i], strlen(secrets->items[i]));
    strings_done(secrets);
}

#define AUTO_SECRETS __attribute__((cleanup(secrets_forget)))

static char *name_of(const char *pair) {
    return xstrndup(pair, strcspn(pair, "="));
}

static const char *value_of(const char *pair) {
    return pair + strcspn(pair, "=") + 1;
}

/* So a sealed secret cannot be moved to another tenant, or to another credential's hosts. */
static char *purpose_of(const struct session_record *record, const char *credential) {
    return xasprintf("%s %s", record->tenant, credential);
}

static char *unseal(const struct engine *engine, const struct session_record *record,
                    const char *pair) {
    AUTO_FREE char *name = name_of(pair);
    AUTO_FREE char *purpose = purpose_of(record, name);
    return vault_unseal(engine->vault, purpose, value_of(pair));
}

static bool holds(const struct engine *engine, const struct session_record *record,
                  const char *credential) {
    const struct template_config *template = config_template(engine->config, record->template);
    return template &&
           gate_request_holds(&record->requested_gates, &template->credentials, credential);
}

/* One that will not open must not fall back on the configured one, which may be mightier. */
char *secrets_find(const struct engine *engine, const struct session_record *record,
                   const struct credential_config *credential) {
    if (!holds(engine, record, credential->name))
        return NULL;
    for (char **pair = record->secrets.items; pair && *pair; pair++)
        if (text_starts(*pair, credential->name) && (*pair)[strlen(credential->name)] == '=')
            return unseal(engine, record, *pair);
    return credential->secret ? xstrdup(credential->secret) : NULL;
}

void secrets_check_seals(const struct session *session) {
    for (char **pair = session->record.secrets.items; pair && *pair; pair++) {
        AUTO_SECRET char *secret = unseal(session->engine, &session->record, *pair);
        if (!secret && *value_of(*pair))
            log_warn("a session's secret was sealed under another key, and is not sent", "session",
                     session->record.id, "cure", "restore seal_key_file, or PATCH its secrets");
    }
}

/* The config's, and those of `record` unless that is NULL. */
static struct strings known(const struct engine *engine, const struct session_record *record) {
    const struct config *config = engine->config;
    struct strings secrets = { 0 };
    for (size_t i = 0; i < config->credential_count; i++)
        if (config->credentials[i].secret)
            strings_push(&secrets, xstrdup(config->credentials[i].secret));
    for (size_t i = 0; record && i < record->secrets.count; i++) {
        char *secret = unseal(engine, record, record->secrets.items[i]);
        if (secret)
            strings_push(&secrets, secret);
    }
    return secrets;
}

static int check_text(const char *text, const char *secret, struct wb_error *err) {
    if (!secret_is_in(text, secret))
        return 0;
    return wb_fail(err, WB_INVALID,
                   "it holds a credential's secret, which must stay outside the sandbox: the proxy "
                   "sets it on the way out");
}

static int check_env(const char *const *env, const char *secret, struct wb_error *err) {
    for (; env && *env; env++)
        if (check_text(value_of(*env), secret, err) < 0)
            return wb_explain(err, "env.%.*s", (int)MIN(strcspn(*env, "="), 100), *env);
    return 0;
}

int secrets_check_text(const struct engine *engine, const struct session_record *record,
                       const char *text, struct wb_error *err) {
    AUTO_SECRETS struct strings secrets = known(engine, record);
    for (size_t i = 0; i < secrets.count; i++)
        if (check_text(text, secrets.items[i], err) < 0)
            return -1;
    return 0;
}

int secrets_check_env(const struct engine *engine, const struct session_record *record,
                      const char *const *env, struct wb_error *err) {
    if (!env || !*env)
        return 0;
    AUTO_SECRETS struct strings secrets = known(engine, record);
    for (size_t i = 0; i < secrets.count; i++)
        if (check_env(env, secrets.items[i], err) < 0)
            return -1;
    return 0;
}

int secrets_check(const struct engine *engine, const struct session_record *record,
                  const struct strings *given, struct wb_error *err) {
    for (char **pair = given->items; pair && *pair; pair++) {
        AUTO_FREE char *name = name_of(*pair);
        if (!holds(engine, record, name))
            return wb_fail(err, WB_INVALID, "secrets: the session has no credential \"%s\"", name);
        if (check_env((const char *const *)record->env.items, value_of(*pair), err) < 0)
            return -1;
    }
    return 0;
}

void secrets_replace(const struct engine *engine, struct session_record *record,
                     const struct strings *given) {
    strings_done(&record->secrets);
    strings_done(&record->secret_names);
    for (size_t i = 0; given && i < given->count; i++) {
        char *name = name_of(given->items[i]);
        AUTO_FREE char *purpose = purpose_of(record, name);
        AUTO_FREE char *sealed = vault_seal(engine->vault, purpose, value_of(given->items[i]));
        strings_push(&record->secrets, xasprintf("%s=%s", name, sealed));
        strings_push(&record->secret_names, name);
    }
}

/* Each is looked for in the text as it came, so one that overlaps another is masked whole. */
json_t *secrets_redact(const struct engine *engine, const struct session_record *record,
                       const char *text, size_t limit) {
    if (!text)
        return json_null();
    AUTO_SECRETS struct strings secrets = known(engine, record);
    size_t size = strnlen(text, limit);
    AUTO_FREE char *shown = xstrndup(text, size);
    for (size_t i = 0; i < secrets.count; i++) {
        size_t length = strlen(secrets.items[i]);
        const char *end = text + strnlen(text, size + length - 1);
        for (const char *at = text; (at = memmem(at, (size_t)(end - at), secrets.items[i], length));
             at++)
            memset(shown + (at - text), '*', MIN(length, size - (size_t)(at - text)));
    }
    return json_bytes(shown, size - text_unfinished(shown, size));
}

void engine_fingerprint(const struct engine *engine, const char *text, char out[65]) {
    vault_fingerprint(engine->vault, text, out);
}
