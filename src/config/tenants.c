/* The tenants that the file names, and their tokens. */
#include <fcntl.h>
#include <openssl/sha.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"
#include "config/setting.h"

static int read_tenant(struct reader *reader, const struct node *entry,
                       struct tenant_config *tenant) {
    *tenant = (struct tenant_config){ .name = xstrdup(entry->key),
                                      .has_templates = node_get(entry, "templates") != NULL,
                                      .max_sessions = NEVER,
                                      .max_storage_bytes = NEVER,
                                      .max_rate = NEVER,
                                      .budget = NO_BUDGET };
    if (node_get(entry, "token"))
        return node_fail(node_get(entry, "token"), reader->err,
                         "a token is never written here; use token_file");
    return settings_read(reader, tenant_settings, entry, tenant);
}

int read_tenants(struct reader *reader, UNUSED const struct setting *setting,
                 const struct node *node, void *field) {
    struct config *config = field;
    if (expect_entries(reader, node, CONFIG_MAX_TENANTS) < 0)
        return -1;
    config->tenants = xcalloc(node->count + 1, sizeof *config->tenants);
    const struct node *entry;
    DL_FOREACH(node->children, entry)
        if (read_tenant(reader, entry, &config->tenants[config->tenant_count++]) < 0)
            return -1;
    return 0;
}

int tenants_resolve(struct reader *reader, const struct node *root, const struct config *config) {
    const char *templates[CONFIG_MAX_TEMPLATES + 1] = { 0 };
    for (size_t i = 0; i < config->template_count; i++)
        templates[i] = config->templates[i].name;
    for (size_t i = 0; i < config->tenant_count; i++) {
        const struct node *entry = entry_node(root, "tenants", config->tenants[i].name);
        if (expect_known(reader, node_get(entry, "templates"), "templates", templates) < 0)
            return -1;
    }
    return 0;
}

static int hash_token(const char *path, char hash[65], struct wb_error *err) {
    AUTO_SECRET char *token =
        secret_read_word(AT_FDCWD, path, TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH, err);
    if (!token)
        return -1;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    text_hex(hash, SHA256((const unsigned char *)token, strlen(token), digest), sizeof digest);
    return 0;
}

/* `owners` maps the hash of each token so far to whose it is. */
static int load_token(struct reader *reader, const struct node *node, struct tenant_config *tenant,
                      json_t *owners) {
    bool was_read = hash_token(tenant->token_file, tenant->token_hash, reader->err) == 0;
    if (judge_secret_file(reader, node, tenant->token_file, was_read) < 0)
        return -1;
    const char *owner = json_string_value(json_object_get(owners, tenant->token_hash));
    if (owner)
        return node_fail(node, reader->err, "holds the same token as %s; each needs its own",
                         owner);
    json_object_set_new(owners, tenant->token_hash, json_sprintf("tenants.%s", tenant->name));
    return 0;
}

/* The admin's file may not be written yet. Whatever is wrong with it is reported at the start. */
static void note_admin_token(const struct config *config, json_t *owners) {
    AUTO_FREE char *kept = xasprintf("%s/token", config->state_dir);
    char hash[65];
    struct wb_error ignored;
    if (hash_token(config->token_file ? config->token_file : kept, hash, &ignored) == 0)
        json_object_set_new(owners, hash, json_string("the admin"));
}

int tenants_load(struct reader *reader, const struct node *root, struct config *config) {
    json_auto_t *owners = json_object();
    if (config->tenant_count > 0)
        note_admin_token(config, owners);
    for (size_t i = 0; i < config->tenant_count; i++) {
        struct tenant_config *tenant = &config->tenants[i];
        const struct node *file = node_get(entry_node(root, "tenants", tenant->name), "token_file");
        if (file && load_token(reader, file, tenant, owners) < 0)
            return -1;
    }
    return 0;
}
