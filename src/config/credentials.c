/* Credentials: what is set on the way out, and where its secret comes from. A secret may have been
 * pasted into any of their values, so no message here quotes one that could be it. */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"
#include "config/setting.h"

#define MAX_FIELD_BYTES 1024

static int expect_field(struct reader *reader, const struct node *node) {
    if (expect_text(reader, node) < 0)
        return -1;
    size_t length = 0;
    while (node->text[length] && !iscntrl((unsigned char)node->text[length]))
        length++;
    if (node->text[length] || length > MAX_FIELD_BYTES)
        return node_fail(node, reader->err, "expected one line of up to %d bytes", MAX_FIELD_BYTES);
    return 0;
}

static bool is_made_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

int read_hosts(struct reader *reader, UNUSED const struct setting *setting, const struct node *node,
               void *field) {
    struct credential_config *credential = field;
    if (expect_items(reader, node, CONFIG_MAX_CREDENTIAL_HOSTS) < 0)
        return -1;
    credential->hosts = xcalloc(node->count + 1, sizeof *credential->hosts);
    for (const struct node *item = first_item(node); item; item = next_item(item)) {
        struct pattern *host = &credential->hosts[credential->host_count];
        if (expect_text(reader, item) < 0)
            return -1;
        if (pattern_parse(item->text, host, reader->err) < 0)
            return locate_error(reader, item);
        credential->host_count++;
        if (text_equal(host->host, "*"))
            return node_fail(item, reader->err,
                             "\"*\" would hand the secret to any server; name its hosts");
        if (host->port == PORTS_USUAL)
            host->port = PORTS_ANY;
    }
    return 0;
}

int read_header_name(struct reader *reader, UNUSED const struct setting *setting,
                     const struct node *node, void *field) {
    static const char *const reserved[] = {
        "Host",   "Content-Length",  "Transfer-Encoding", "Connection",
        "TE",     "Keep-Alive",      "Upgrade",           "Trailer",
        "Expect", "Accept-Encoding", "Proxy-Connection",  "Proxy-Authorization",
    };
    if (expect_field(reader, node) < 0)
        return -1;
    if (!is_made_of(node->text, LETTERS DIGITS "!#$%&'*+-.^_`|~"))
        return node_fail(node, reader->err,
                         "expected a header's name alone, such as X-Api-Key; the rest is `value`");
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (node_is_word(node, reserved[i]))
            return node_fail(node, reader->err,
                             "%s belongs to the connection, and cannot carry a secret",
                             reserved[i]);
    return store_text(field, xstrdup(node->text));
}

int read_header_value(struct reader *reader, UNUSED const struct setting *setting,
                      const struct node *node, void *field) {
    if (node->kind == NODE_MAP)
        return node_fail(node, reader->err, "put it in quotes: \"{secret}\"");
    if (expect_field(reader, node) < 0)
        return -1;
    if (!strstr(node->text, "{secret}"))
        return node_fail(node, reader->err,
                         "must hold {secret}, as in \"Bearer {secret}\"; the secret itself comes "
                         "from secret_file or secret_env");
    return store_text(field, xstrdup(node->text));
}

int read_basic_user(struct reader *reader, UNUSED const struct setting *setting,
                    const struct node *node, void *field) {
    if (expect_field(reader, node) < 0)
        return -1;
    if (strchr(node->text, ':'))
        return node_fail(node, reader->err,
                         "expected the user alone, with no ':'; the secret is the password");
    return store_text(field, xstrdup(node->text));
}

int read_variable(struct reader *reader, UNUSED const struct setting *setting,
                  const struct node *node, void *field) {
    if (expect_field(reader, node) < 0)
        return -1;
    if (!is_made_of(node->text, LETTERS DIGITS "_") || isdigit((unsigned char)*node->text))
        return node_fail(node, reader->err,
                         "expected a variable's name with no '$', such as API_TOKEN");
    return store_text(field, xstrdup(node->text));
}

int refuse_both(struct reader *reader, const struct node *entry, const char *one,
                const char *other) {
    if (!node_get(entry, one) || !node_get(entry, other))
        return 0;
    return node_fail(node_get(entry, other), reader->err, "cannot be used with %s; remove one",
                     one);
}

static int read_credential(struct reader *reader, const struct node *entry,
                           struct credential_config *credential) {
    credential->name = xstrdup(entry->key);
    if (node_get(entry, "secret"))
        return node_fail(node_get(entry, "secret"), reader->err,
                         "a secret is never written here; use secret_file or secret_env");
    settings_apply_defaults(reader, credential_settings, credential);
    if (settings_read(reader, credential_settings, entry, credential) < 0 ||
        refuse_both(reader, entry, "basic_user", "value") < 0 ||
        refuse_both(reader, entry, "secret_file", "secret_env") < 0)
        return -1;
    if (credential->host_count == 0)
        return node_fail(entry, reader->err, "needs hosts: the servers that it is sent to");
    return credential->basic_user ? store_text((void *)&credential->value, NULL) : 0;
}

int read_credentials(struct reader *reader, UNUSED const struct setting *setting,
                     const struct node *node, void *field) {
    struct config *config = field;
    if (expect_entries(reader, node, CONFIG_MAX_CREDENTIALS) < 0)
        return -1;
    config->credentials = xcalloc(node->count + 1, sizeof *config->credentials);
    const struct node *entry;
    DL_FOREACH(node->children, entry)
        if (read_credential(reader, entry, &config->credentials[config->credential_count++]) < 0)
            return -1;
    return 0;
}

static int load_variable(struct reader *reader, const struct node *node, char **secret) {
    const char *value = getenv(node->text);
    if (!value)
        return node_fail(node, reader->err, "%s is not set in the daemon's environment",
                         resembles_secret(node->text) ? "a variable of that name" : node->text);
    *secret = secret_parse(value, strlen(value), reader->err);
    return *secret ? 0 : locate_error(reader, node);
}

int load_secret(struct reader *reader, const struct node *variable, const struct node *file,
                const char *path, char **secret) {
    if (variable)
        return load_variable(reader, variable, secret);
    if (!file)
        return 0;
    *secret = secret_read(AT_FDCWD, path, reader->err);
    return judge_secret_file(reader, file, path, *secret != NULL);
}

/* `node` is text that a sandbox would see, or NULL. */
static int refuse_secret_in(struct reader *reader, const struct node *node,
                            const struct config *config) {
    for (size_t i = 0; node && i < config->credential_count; i++) {
        const struct credential_config *credential = &config->credentials[i];
        if (credential->secret && secret_is_in(node->text, credential->secret))
            return node_fail(node, reader->err,
                             "holds the secret of credentials.%s, which must stay out of "
                             "sandboxes; its `env` gives them a placeholder",
                             credential->name);
    }
    return 0;
}

static int keep_secrets_out(struct reader *reader, const struct node *template,
                            const struct config *config) {
    const struct node *env = node_get(template, "env");
    for (const struct node *variable = env ? env->children : NULL; variable;
         variable = variable->next)
        if (refuse_secret_in(reader, variable, config) < 0)
            return -1;
    for (const struct node *command = first_item(node_get(template, "setup")); command;
         command = next_item(command))
        if (refuse_secret_in(reader, command, config) < 0)
            return -1;
    if (refuse_secret_in(reader, node_get(template, "start"), config) < 0)
        return -1;
    return refuse_secret_in(reader, node_get(template, "ready"), config);
}

int credentials_load(struct reader *reader, const struct node *root, struct config *config) {
    for (size_t i = 0; i < config->credential_count; i++) {
        struct credential_config *credential = &config->credentials[i];
        const struct node *entry = entry_node(root, "credentials", credential->name);
        if (load_secret(reader, node_get(entry, "secret_env"), node_get(entry, "secret_file"),
                        credential->secret_file, &credential->secret) < 0)
            return -1;
    }
    for (size_t i = 0; i < config->template_count; i++)
        if (keep_secrets_out(reader, entry_node(root, "templates", config->templates[i].name),
                             config) < 0)
            return -1;
    return 0;
}
