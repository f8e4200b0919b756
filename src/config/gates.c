/* What a template's sandboxes may read, write and connect to. */
#include <curl/curl.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/scope.h"
#include "config/setting.h"

int read_host_paths(struct reader *reader, const struct setting *setting, const struct node *node,
                    void *field) {
    if (expect_items(reader, node, SCOPE_MAX_PATHS) < 0)
        return -1;
    return read_each(reader, setting, node, read_path, field);
}

static json_t *json_of(const struct node *node) {
    if (node->kind == NODE_NULL)
        return json_null();
    if (node->text && (text_equal(node->key, "methods") || text_equal(node->key, "paths")))
        return json_pack("[s]", node->text);
    if (node->text)
        return json_string(node->text);
    json_t *json = node->kind == NODE_MAP ? json_object() : json_array();
    const struct node *child;
    DL_FOREACH(node->children, child)
        (void)(child->key ? json_object_set_new(json, child->key, json_of(child))
                          : json_array_append_new(json, json_of(child)));
    return json;
}

int read_allowlist(struct reader *reader, UNUSED const struct setting *setting,
                   const struct node *node, void *field) {
    if (node_is_word(node, "none"))
        return 0;
    /* `off`, `true` or `all` would pass for the name of a host. */
    if (node->text && !strpbrk(node->text, ".:*"))
        return node_fail(node, reader->err,
                         "expected a list of hosts, such as [api.example.com]; [] allows none");
    for (const struct node *item = first_item(node); item; item = next_item(item)) {
        json_auto_t *entry = json_of(item);
        if (allowlist_add(field, entry, reader->err) < 0)
            return locate_error(reader, item);
    }
    if (allowlist_is_open(field))
        reader_warn(reader, node,
                    "\"*\" allows every host, so a sandbox can send its data anywhere");
    return 0;
}

int read_template_egress(struct reader *reader, const struct setting *setting,
                         const struct node *node, void *field) {
    return node->kind == NODE_MAP
               ? settings_read(reader, setting->rows, node, field)
               : read_allowlist(reader, setting, node, (char *)field + setting->rows->offset);
}

static bool covers_all_of_ipv4(struct range *range) {
    static const struct address zero = { .bytes = { [10] = 0xFF, [11] = 0xFF } };
    return range->bits <= 96 && ranges_contain(&(struct ranges){ range, 1 }, &zero);
}

int read_ranges(struct reader *reader, UNUSED const struct setting *setting,
                const struct node *node, void *field) {
    struct ranges *ranges = field;
    if (expect_items(reader, node, CONFIG_MAX_RANGES) < 0)
        return -1;
    for (const struct node *item = first_item(node); item; item = next_item(item)) {
        if (expect_text(reader, item) < 0)
            return -1;
        if (ranges_add(ranges, item->text, reader->err) < 0)
            return locate_error(reader, item);
        if (covers_all_of_ipv4(&ranges->items[ranges->count - 1]))
            reader_warn(reader, item,
                        "covers every address, so an allowed name may lead to this host or to a "
                        "cloud's metadata service; list only the ranges that you need");
    }
    return 0;
}

static bool is_proxy_url(const char *text) {
    CURLU *url = curl_url();
    char *path = NULL;
    bool valid = strncasecmp(text, "http://", strlen("http://")) == 0 && !strpbrk(text, "?#") &&
                 curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_PATH, &path, 0) == CURLUE_OK && text_equal(path, "/");
    curl_free(path);
    curl_url_cleanup(url);
    return valid;
}

int read_origin(struct reader *reader, UNUSED const struct setting *setting,
                const struct node *node, void *field) {
    if (expect_text(reader, node) < 0)
        return -1;
    bool secure = strncasecmp(node->text, "https://", strlen("https://")) == 0;
    bool plain = strncasecmp(node->text, "http://", strlen("http://")) == 0;
    const char *rest = secure || plain ? strstr(node->text, "//") + 2 : "";
    AUTO_FREE char *host = xstrndup(rest, strcspn(rest, "/"));
    uint16_t usual = secure ? 443 : 80;
    struct place place;
    if (strlen(rest) > strlen(host) + 1 || place_parse(host, usual, &place, reader->err) < 0 ||
        place_is_address(&place))
        return node_fail(
            node, reader->err,
            "expected a URL with a name and no path, such as https://boxes.example.com");
    return store_text(field,
                      xasprintf("%s://%s", secure ? "https" : "http",
                                place.port == usual ? place.host : place_format(&place).text));
}

int read_proxy_url(struct reader *reader, UNUSED const struct setting *setting,
                   const struct node *node, void *field) {
    if (expect_text(reader, node) < 0)
        return -1;
    if (!is_proxy_url(node->text))
        return node_fail(node, reader->err,
                         "expected http://[USER:PASSWORD@]HOST[:PORT], with a password's symbols "
                         "percent-encoded");
    return store_text(field, xstrdup(node->text));
}

static bool can_reach(const struct pattern *rule, const struct pattern *host) {
    return (host->port == PORTS_ANY || pattern_covers_port(rule, host->port)) &&
           (pattern_covers_host(rule, host->host) || pattern_covers_host(host, rule->host));
}

static bool is_usable(const struct credential_config *credential, const struct allowlist *list) {
    for (size_t i = 0; i < credential->host_count; i++)
        for (size_t j = 0; j < list->count; j++)
            if (can_reach(&list->rules[j].pattern, &credential->hosts[i]))
                return true;
    return false;
}

static int check_credentials(struct reader *reader, const struct node *list,
                             const struct config *config, const struct template_config *template) {
    const char *names[CONFIG_MAX_CREDENTIALS + 1] = { 0 };
    for (size_t i = 0; i < config->credential_count; i++)
        names[i] = config->credentials[i].name;
    if (expect_items(reader, list, CONFIG_MAX_TEMPLATE_CREDENTIALS) < 0 ||
        expect_known(reader, list, "credentials", names) < 0)
        return -1;
    for (const struct node *item = first_item(list); item; item = next_item(item)) {
        if (is_usable(config_credential(config, item->text), &template->egress))
            continue;
        AUTO_FREE char *text = xasprintf(
            "%s is never sent, since egress.allow has none of its hosts; add one", item->text);
        reader_warn(reader, item, text);
    }
    return 0;
}

/* The engine refuses this too, but here the error can name its line and needs no daemon. */
static int refuse_local(struct reader *reader, const struct node *entry,
                        const struct config *config, const struct template_config *template) {
    const struct provider_config *provider = config_provider(config, template->providers.items[0]);
    const char *gate = template->read.count          ? "read"
                       : template->write.count       ? "write"
                       : template->egress.count      ? "egress"
                       : template->credentials.count ? "credentials"
                                                     : NULL;
    if (!gate || !text_equal(provider->type, "local"))
        return 0;
    return node_fail(node_get(entry, gate), reader->err,
                     "provider %s is of type local, which cannot enforce a gate; remove it, or "
                     "use native",
                     provider->name);
}

int gates_resolve(struct reader *reader, const struct node *root, const struct config *config) {
    for (size_t i = 0; i < config->template_count; i++) {
        const struct template_config *template = &config->templates[i];
        const struct node *entry = entry_node(root, "templates", template->name);
        const struct node *credentials = node_get(entry, "credentials");
        if (refuse_local(reader, entry, config, template) < 0 ||
            (credentials && check_credentials(reader, credentials, config, template) < 0))
            return -1;
    }
    return 0;
}

/* `passed` is the set of those judged so far: that takes many system calls, and templates share
 * paths. */
static int check_paths(struct reader *reader, const struct node *entry, const struct config *config,
                       const struct template_config *template, bool writable, json_t *passed) {
    const struct node *item = first_item(node_get(entry, writable ? "write" : "read"));
    const struct strings *paths = writable ? &template->write : &template->read;
    for (size_t i = 0; i < paths->count; i++, item = next_item(item)) {
        const char *path = paths->items[i];
        if (!json_object_get(passed, path) &&
            scope_check(config, reader->path, path, writable, reader->err) < 0)
            return locate_error(reader, item);
        json_object_set_new_nocheck(passed, path, json_true());
    }
    return 0;
}

static bool lends_toolchain(const struct config *config) {
    for (size_t i = 0; i < config->provider_count; i++)
        if (text_equal(config->providers[i].type, "native") ||
            text_equal(config->providers[i].type, "docker"))
            return true;
    return false;
}

int gates_check_paths(struct reader *reader, const struct node *root, const struct config *config) {
    json_auto_t *readable = json_object();
    json_auto_t *writable = json_object();
    for (size_t i = 0; i < config->template_count; i++) {
        const struct template_config *template = &config->templates[i];
        const struct node *entry = entry_node(root, "templates", template->name);
        if (check_paths(reader, entry, config, template, false, readable) < 0 ||
            check_paths(reader, entry, config, template, true, writable) < 0)
            return -1;
        if (template->image.kind == IMAGE_PATH &&
            scope_check_image(config, reader->path, template->image.path, reader->err) < 0)
            return locate_error(reader, node_get(entry, "image"));
    }
    if (lends_toolchain(config) && scope_check_toolchain(config, reader->path, reader->err) < 0)
        return locate_error(reader, root);
    return 0;
}
