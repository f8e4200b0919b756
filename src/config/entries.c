/* Settings that have names; templates, and their rules about providers. */
#include <inttypes.h>
#include <jansson.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/setting.h"

int expect_entries(struct reader *reader, const struct node *map, size_t max) {
    if (map->kind != NODE_MAP)
        return node_fail(map, reader->err, "expected a map from names to settings");
    if (map->count > max)
        return node_fail(map, reader->err, "more than %zu entries", max);
    const struct node *entry;
    DL_FOREACH(map->children, entry)
        if (expect_name(reader, entry, entry->key) < 0)
            return -1;
    return 0;
}

int expect_known(struct reader *reader, const struct node *list, const char *section,
                 const char *const *names) {
    json_auto_t *seen = json_object();
    for (const struct node *item = first_item(list); item; item = next_item(item)) {
        if (!*names)
            return node_fail(item, reader->err, "\"%s\" needs an entry in a top-level %s section",
                             item->text, section);
        if (text_index(item->text, names) < 0)
            return node_fail(item, reader->err,
                             "\"%s\" is not in the %s section; did you mean \"%s\"?", item->text,
                             section, text_nearest(item->text, names));
        if (json_object_get(seen, item->text))
            return node_fail(item, reader->err, "\"%s\" is listed twice", item->text);
        json_object_set_new(seen, item->text, json_true());
    }
    return 0;
}

const struct node *entry_node(const struct node *root, const char *section, const char *name) {
    return node_get(node_get(root, section), name);
}

static int resolve_pool(struct reader *reader, struct template_config *template,
                        const struct node *pool) {
    const struct node *min = node_get(pool, "min");
    if (template->pool_min <= template->pool_max)
        return 0;
    if (min && node_get(pool, "max"))
        return node_fail(min, reader->err, "%" PRIu64 " is above pool.max, which is %" PRIu64,
                         template->pool_min, template->pool_max);
    if (min)
        template->pool_max = template->pool_min;
    else
        template->pool_min = template->pool_max;
    return 0;
}

static void compute_digest(struct template_config *template) {
    json_t *shape = json_pack("[s?s?I]", template->start, template->ready,
                              (json_int_t) template->start_timeout_ms);
    for (int cap = 0; cap < WB_CAP_COUNT; cap++)
        if (template->limits.of[cap])
            json_array_append_new(shape, json_integer((json_int_t) template->limits.of[cap]));
    for (size_t i = 0; i < template->env.count; i++)
        json_array_append_new(shape, json_string(template->env.items[i]));
    AUTO_FREE char *json = json_dumps(shape, JSON_COMPACT);
    json_decref(shape);

    /* A path need not be UTF-8, which JSON must be. */
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_puts(&text, json);
    for (size_t i = 0; i < template->read.count; i++)
        buffer_printf(&text, "\nread %s", template->read.items[i]);
    for (size_t i = 0; i < template->write.count; i++)
        buffer_printf(&text, "\nwrite %s", template->write.items[i]);

    AUTO_FREE char *image = image_name_spell(&template->image);
    if (*image)
        buffer_printf(&text, "\nimage %s", image);
    for (char **command = template->setup.items; command && *command; command++)
        buffer_printf(&text, "\nsetup %zu %s", strlen(*command), *command);

    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text.data, text.size, hash);
    text_hex(stpcpy(template->digest, "sha256:"), hash, sizeof hash);
}

/* Only what its commands see goes into it, so that no other change runs them again. */
static void compute_recipe(struct template_config *template) {
    const struct strings *lists[] = { &template->setup, &template->env };
    AUTO_BUFFER struct buffer text = { 0 };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_printf(&text, "%zu\n", lists[i]->count);
        for (char **item = lists[i]->items; item && *item; item++)
            buffer_append(&text, *item, strlen(*item) + 1);
    }
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text.data, text.size, hash);
    text_hex(template->recipe, hash, sizeof hash);
}

/* `node` is NULL for the template that exists by default. */
static int add_template(struct reader *reader, struct config *config, const char *name,
                        const struct node *node) {
    config->templates =
        xrealloc(config->templates, (config->template_count + 1) * sizeof *config->templates);
    struct template_config *template = &config->templates[config->template_count++];
    *template = (struct template_config){ .name = xstrdup(name) };
    settings_apply_defaults(reader, template_settings, template);
    if (settings_read(reader, template_settings, node, template) < 0 ||
        resolve_pool(reader, template, node_get(node, "pool")) < 0)
        return -1;
    compute_digest(template);
    if (template->setup.count > 0)
        compute_recipe(template);
    return 0;
}

int read_templates(struct reader *reader, UNUSED const struct setting *setting,
                   const struct node *node, void *field) {
    if (expect_entries(reader, node, CONFIG_MAX_TEMPLATES) < 0)
        return -1;
    const struct node *entry;
    DL_FOREACH(node->children, entry)
        if (add_template(reader, field, entry->key, entry) < 0)
            return -1;
    return 0;
}

static int check_providers(struct reader *reader, const struct config *config,
                           const struct strings *names, const struct node *node) {
    const char *known[CONFIG_MAX_PROVIDERS + 1] = { 0 };
    for (size_t i = 0; i < config->provider_count; i++)
        known[i] = config->providers[i].name;
    if (names->count == 0 || names->count > CONFIG_MAX_TEMPLATE_PROVIDERS)
        return node_fail(node, reader->err, "expected 1 to %d providers",
                         CONFIG_MAX_TEMPLATE_PROVIDERS);
    if (expect_known(reader, node, "providers", known) < 0)
        return -1;
    for (size_t i = 0; i < names->count; i++)
        if (names->count > 1 && text_equal(config_provider(config, names->items[i])->type, "local"))
            return node_fail(node, reader->err,
                             "\"%s\" is of type local, which isolates nothing and is never a "
                             "fallback; give it a template of its own",
                             names->items[i]);
    return 0;
}

static int resolve_providers(struct reader *reader, const struct node *root,
                             const struct config *config, struct template_config *template) {
    const struct node *written =
        node_get(entry_node(root, "templates", template->name), "providers");
    if (written)
        return check_providers(reader, config, &template->providers, written);
    const struct provider_config *only =
        config->provider_count == 1 ? config->providers : config_provider(config, "native");
    if (!only)
        return node_fail(node_get(root, "providers"), reader->err,
                         "none is named native, so set templates.%s.providers", template->name);
    strings_push(&template->providers, xstrdup(only->name));
    return 0;
}

/* The engine checks this against every provider's capabilities. Those of local are known here,
 * where the error can name its line and needs no daemon. */
static int check_local_caps(struct reader *reader, const struct node *root,
                            const struct config *config, const struct template_config *template) {
    const struct provider_config *provider = config_provider(config, template->providers.items[0]);
    const struct node *limits = node_get(entry_node(root, "templates", template->name), "limits");
    for (int cap = 0; cap < WB_PROVIDER_CAPS && text_equal(provider->type, "local"); cap++)
        if (template->written_caps & ~provider->unenforced & WB_CAP_BIT(cap))
            return node_fail(
                node_get(limits, wb_caps[cap].name), reader->err,
                "provider %s cannot enforce it; remove it, or list it in providers.%s.unenforced",
                provider->name, provider->name);
    return 0;
}

int entries_resolve(struct reader *reader, const struct node *root, struct config *config) {
    if ((config->provider_count == 0 && providers_add(reader, config, "native", NULL) < 0) ||
        (config->template_count == 0 && add_template(reader, config, "default", NULL) < 0))
        return -1;
    for (size_t i = 0; i < config->template_count; i++)
        if (resolve_providers(reader, root, config, &config->templates[i]) < 0 ||
            check_local_caps(reader, root, config, &config->templates[i]) < 0)
            return -1;
    return 0;
}
