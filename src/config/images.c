/* A template's image and its setup, and the registries that images come from. */
#include <fcntl.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"
#include "config/setting.h"

int read_image(struct reader *reader, UNUSED const struct setting *setting, const struct node *node,
               void *field) {
    if (expect_text(reader, node) < 0)
        return -1;
    if (!*node->text || node_is_word(node, "none"))
        return 0;
    return image_name_parse(node->text, reader->folder, field, reader->err) < 0
               ? locate_error(reader, node)
               : 0;
}

static int read_command(struct reader *reader, UNUSED const struct setting *setting,
                        const struct node *node, void *field) {
    if (node->kind == NODE_MAP)
        return node_fail(node, reader->err, "expected a command; quote one that has \": \" in it");
    if (expect_text(reader, node) < 0)
        return -1;
    return store_text(field, xstrdup(node->text));
}

int read_commands(struct reader *reader, const struct setting *setting, const struct node *node,
                  void *field) {
    if (node->text && (!*node->text || node_is_word(node, "none")))
        return 0;
    if (expect_items(reader, node, CONFIG_MAX_SETUP_COMMANDS) < 0)
        return -1;
    return read_each(reader, setting, node, read_command, field);
}

static int read_registry(struct reader *reader, const struct node *entry, struct config *config) {
    char host[IMAGE_HOST_SIZE];
    if (image_host_parse(entry->key, host, reader->err) < 0)
        return locate_error(reader, entry);
    if (config_registry(config, host))
        return node_fail(entry, reader->err, "%s is listed twice", host);
    struct registry_config *registry = &config->registries[config->registry_count++];
    TEXT_COPY(registry->host, host);
    if (node_get(entry, "password"))
        return node_fail(node_get(entry, "password"), reader->err,
                         "a password is never written here; use password_file or password_env");
    if (settings_read(reader, registry_settings, entry, registry) < 0 ||
        refuse_both(reader, entry, "password_file", "password_env") < 0)
        return -1;
    if (!registry->user != !(registry->password_file || registry->password_env))
        return node_fail(entry, reader->err, "needs both user and password_file, or neither");
    return 0;
}

int read_registries(struct reader *reader, UNUSED const struct setting *setting,
                    const struct node *node, void *field) {
    struct config *config = field;
    if (node->kind != NODE_MAP || node->count > CONFIG_MAX_REGISTRIES)
        return node_fail(node, reader->err, "expected a map from up to %d hosts to settings",
                         CONFIG_MAX_REGISTRIES);
    config->registries = xcalloc(node->count + 1, sizeof *config->registries);
    const struct node *entry;
    DL_FOREACH(node->children, entry)
        if (read_registry(reader, entry, config) < 0)
            return -1;
    return 0;
}

static int check_template(struct reader *reader, const struct node *entry,
                          const struct config *config, struct template_config *template) {
    const struct provider_config *first = config_provider(config, template->providers.items[0]);
    template->has_setup_egress = node_get(entry, "setup_egress") != NULL;
    if (template->setup.count > 0 && template->image.kind == IMAGE_NONE)
        return node_fail(node_get(entry, "setup"), reader->err,
                         "needs an image to add to; set `image`, or install it on the host");
    if (template->image.kind != IMAGE_NONE && text_equal(first->type, "local"))
        return node_fail(node_get(entry, "image"), reader->err,
                         "provider %s is of type local, which runs no image; use native",
                         first->name);
    if (template->has_setup_egress && template->setup.count == 0)
        reader_warn(reader, node_get(entry, "setup_egress"), "has no effect without `setup`");
    return 0;
}

int images_resolve(struct reader *reader, const struct node *root, struct config *config) {
    for (size_t i = 0; i < config->template_count; i++)
        if (check_template(reader, entry_node(root, "templates", config->templates[i].name), config,
                           &config->templates[i]) < 0)
            return -1;
    return 0;
}

int registries_load(struct reader *reader, const struct node *root, struct config *config) {
    const struct node *map = node_get(root, "registries");
    struct registry_config *registry = config->registries;
    for (const struct node *entry = map ? map->children : NULL; entry;
         entry = entry->next, registry++) {
        const struct node *ca = node_get(entry, "ca_file");
        AUTO_FREE char *pem = NULL;
        if (load_secret(reader, node_get(entry, "password_env"), node_get(entry, "password_file"),
                        registry->password_file, &registry->password) < 0 ||
            load_certificates(reader, ca, registry->ca_file, &pem) < 0)
            return -1;
    }
    return 0;
}

static char *copy_of(const char *text) {
    return text ? xstrdup(text) : NULL;
}

struct registry_config registry_config_copy(const struct registry_config *registry) {
    struct registry_config copy = { .user = copy_of(registry->user),
                                    .password = copy_of(registry->password),
                                    .ca_file = copy_of(registry->ca_file),
                                    .insecure = registry->insecure };
    TEXT_COPY(copy.host, registry->host);
    return copy;
}

void registry_config_done(struct registry_config *registry) {
    free(registry->user);
    secret_free(registry->password);
    free(registry->password_file);
    free(registry->password_env);
    free(registry->ca_file);
}
