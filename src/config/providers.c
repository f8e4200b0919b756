/* Providers: their types, and the settings that belong to each. */
#include <string.h>
#include <sys/un.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/setting.h"

#define UNIX_SCHEME "unix://"

static const struct {
    const char *key, *type;
} particular[] = {
    { "storage", "native" }, { "cgroup_root", "native" }, { "host", "docker" },
    { "runtime", "docker" }, { "link", "docker" },
};

static int refuse_later_type(struct reader *reader, const struct node *node, const char *type) {
    static const char *const later[] = { "kubernetes", "e2b",    "daytona",
                                         "modal",      "vercel", "cloudflare" };
    for (size_t i = 0; type && i < COUNT_OF(later); i++)
        if (strcasecmp(type, later[i]) == 0)
            return node_fail(node, reader->err,
                             "the type %s is not supported by this version; use native", later[i]);
    return 0;
}

int read_provider_type(struct reader *reader, const struct setting *setting,
                       const struct node *node, void *field) {
    int choice = expect_choice(reader, node, setting->choices);
    return choice < 0 ? -1 : store_text(field, xstrdup(setting->choices[choice]));
}

int read_engine_host(struct reader *reader, UNUSED const struct setting *setting,
                     const struct node *node, void *field) {
    if (expect_text(reader, node) < 0)
        return -1;
    bool has_scheme = strncasecmp(node->text, UNIX_SCHEME, strlen(UNIX_SCHEME)) == 0;
    const char *path = node->text + (has_scheme ? strlen(UNIX_SCHEME) : 0);
    if (*path != '/' || strlen(path) >= sizeof((struct sockaddr_un){ 0 }).sun_path)
        return node_fail(node, reader->err,
                         "expected unix:// and a socket's full path, of up to 107 bytes; for an "
                         "engine elsewhere, forward its socket and set link: exec");
    return store_text(field, xasprintf(UNIX_SCHEME "%s", path));
}

int read_link(struct reader *reader, const struct setting *setting, const struct node *node,
              void *field) {
    int choice = expect_choice(reader, node, setting->choices);
    if (choice >= 0)
        *(enum provider_link *)field = (enum provider_link)choice;
    return choice < 0 ? -1 : 0;
}

static void warn_of_other_types(struct reader *reader, const struct node *node, const char *type) {
    for (size_t i = 0; i < COUNT_OF(particular); i++) {
        const struct node *written = node_get(node, particular[i].key);
        AUTO_FREE char *text = xasprintf("has no effect on the type %s", type);
        if (written && !text_equal(particular[i].type, type))
            reader_warn(reader, written, text);
    }
}

int providers_add(struct reader *reader, struct config *config, const char *name,
                  const struct node *node) {
    config->providers =
        xrealloc(config->providers, (config->provider_count + 1) * sizeof *config->providers);
    struct provider_config *provider = &config->providers[config->provider_count++];
    *provider = (struct provider_config){ .name = xstrdup(name) };
    settings_apply_defaults(reader, provider_settings, provider);

    /* The type comes first, because the keys of a later type are unknown here. */
    const struct node *type = node_get(node, "type");
    if (refuse_later_type(reader, type ? type : node, type ? type->text : name) < 0 ||
        settings_read(reader, provider_settings, node, provider) < 0)
        return -1;
    if (!type && text_index(name, provider_types) < 0)
        return node_fail(node, reader->err, "needs \"type: native\", docker or local");
    if (!type)
        provider->type = xstrdup(name);
    const struct node *price = node_get(node, "price");
    provider->is_priced = node_get(price, "vcpu_hour") && node_get(price, "gib_hour");
    if (provider->link == LINK_AUTO)
        provider->link = provider->runtime ? LINK_EXEC : LINK_SOCKET;
    warn_of_other_types(reader, node, provider->type);
    return 0;
}

int read_providers(struct reader *reader, UNUSED const struct setting *setting,
                   const struct node *node, void *field) {
    if (expect_entries(reader, node, CONFIG_MAX_PROVIDERS) < 0)
        return -1;
    const struct node *entry;
    DL_FOREACH(node->children, entry)
        if (providers_add(reader, field, entry->key, entry) < 0)
            return -1;
    return 0;
}

const char *provider_needs_restart(const struct provider_config *running,
                                   const struct provider_config *loaded) {
    return text_differs(running->type, loaded->type)                 ? "providers.*.type"
           : running->storage != loaded->storage                     ? "providers.*.storage"
           : text_differs(running->cgroup_root, loaded->cgroup_root) ? "providers.*.cgroup_root"
           : text_differs(running->host, loaded->host)               ? "providers.*.host"
           : text_differs(running->runtime, loaded->runtime)         ? "providers.*.runtime"
           : running->link != loaded->link                           ? "providers.*.link"
                                                                     : NULL;
}

struct provider_config provider_config_copy(const struct provider_config *provider) {
    struct provider_config copy = *provider;
    char **texts[] = { &copy.name, &copy.type, &copy.cgroup_root, &copy.host, &copy.runtime };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? xstrdup(*texts[i]) : NULL;
    return copy;
}

void provider_config_done(struct provider_config *provider) {
    free(provider->name);
    free(provider->type);
    free(provider->cgroup_root);
    free(provider->host);
    free(provider->runtime);
}
