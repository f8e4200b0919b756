/* E2B's network settings, as a narrowing of the template's egress and as secrets for its
 * credentials. What would need more than those is refused. */
#include <string.h>

#include "api/e2b/control.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"

#define ALL_TRAFFIC "0.0.0.0/0"
#define MAX_RULES 10
#define MAX_HEADERS 20
#define SECRET_MARK "{secret}"

static bool is_everything(const char *entry) {
    return text_equal(entry, ALL_TRAFFIC) || text_equal(entry, "::/0");
}

static bool holds_everything(const struct strings *entries) {
    return entries->count > 0 && text_index(ALL_TRAFFIC, (const char *const *)entries->items) >= 0;
}

/* A name or an address; a range only if it is one address. */
static int read_host(const char *entry, struct pattern *pattern, struct wb_error *err) {
    const char *bits = strchrnul(entry, '/');
    bool is_v6 = strchr(entry, ':') != strrchr(entry, ':');
    if (*bits && !text_equal(bits, is_v6 ? "/128" : "/32"))
        return wb_fail(err, WB_UNSUPPORTED,
                       "warmbox does not offer ranges such as %.100s: name hosts", entry);
    AUTO_FREE char *host = xasprintf(is_v6 ? "[%.*s]" : "%.*s", (int)(bits - entry), entry);
    return pattern_parse(host, pattern, err);
}

/* It gets the ports, methods and paths that the template has for it. */
static int allow_host(const struct template_config *template, const char *entry,
                      struct allowlist *list, struct wb_error *err) {
    struct pattern wanted = { 0 };
    if (read_host(entry, &wanted, err) < 0)
        return -1;
    AUTO_FREE char *host = wanted.host;
    size_t before = list->count;
    for (size_t i = 0; i < template->egress.count; i++) {
        struct rule narrowed = template->egress.rules[i];
        if (!pattern_covers_host(&narrowed.pattern, host) ||
            (wanted.port != PORTS_USUAL && !pattern_covers_port(&narrowed.pattern, wanted.port)))
            continue;
        narrowed.pattern = (struct pattern){ host, wanted.port ?: narrowed.pattern.port };
        json_auto_t *entries = allowlist_json(&(struct allowlist){ &narrowed, 1 });
        if (allowlist_add(list, json_array_get(entries, 0), err) < 0)
            return -1;
    }
    if (list->count > before)
        return 0;
    return wb_fail(err, WB_INVALID, "%.255s is not within templates.%s.egress.allow", entry,
                   template->name);
}

static int read_egress(const struct template_config *template, const json_t *network, bool online,
                       struct gate_request *gates, struct wb_error *err) {
    AUTO_STRINGS struct strings allowed = { 0 }, denied = { 0 };
    if (field_words(network, "allowOut", &allowed, err) < 0 ||
        field_words(network, "denyOut", &denied, err) < 0)
        return -1;
    if (allowed.count > ALLOW_MAX_RULES)
        return wb_fail(err, WB_TOO_LARGE, "allowOut: more than %d entries", ALLOW_MAX_RULES);
    for (size_t i = 0; i < allowed.count; i++)
        if (!is_everything(allowed.items[i]) &&
            allow_host(template, allowed.items[i], &gates->egress, err) < 0)
            return wb_explain(err, "allowOut");
    if (holds_everything(&allowed)) /* which beats any denial */
        return 0;
    gates->has_egress = !online || holds_everything(&denied);
    if (!gates->has_egress && denied.count > 0 && template->egress.count > 0)
        return wb_fail(err, WB_UNSUPPORTED,
                       "denyOut: warmbox does not offer denials of single addresses or ranges: "
                       "deny " ALL_TRAFFIC ", and name hosts in allowOut");
    if (!gates->has_egress && allowed.count > 0)
        return wb_fail(err, WB_INVALID,
                       "allowOut: it narrows nothing unless denyOut has " ALL_TRAFFIC);
    return 0;
}

static json_t *headers_for(const json_t *rules, const char *host) {
    return field(field(json_array_get(json_object_get(rules, host), 0), "transform"), "headers");
}

static const char *header_in(json_t *headers, const char *wanted) {
    const char *name;
    const json_t *value;
    json_object_foreach(headers, name, value)
        if (strcasecmp(name, wanted) == 0)
            return json_string_value(value);
    return NULL;
}

/* The secret goes to each of the credential's hosts, so the rules must ask that for all of them. */
static bool does_just_that(const struct credential_config *credential, const json_t *rules,
                           const char *host, const char *name, const char *value) {
    bool has_host = false;
    for (size_t i = 0; i < credential->host_count; i++) {
        const char *each = credential->hosts[i].host;
        has_host |= text_equal(each, host);
        if (!text_equal(header_in(headers_for(rules, each), name), value))
            return false;
    }
    return has_host && credential->value && strcasecmp(credential->header, name) == 0;
}

/* What stands in `value` where the form has its mark, or NULL if they differ otherwise. */
static char *secret_in(const char *form, const char *value) {
    const char *mark = strstr(form, SECRET_MARK), *after = mark + strlen(SECRET_MARK);
    size_t before = (size_t)(mark - form), frame = before + strlen(after), length = strlen(value);
    if (length <= frame || strncmp(form, value, before) != 0 ||
        !text_equal(value + length - strlen(after), after))
        return NULL;
    return xstrndup(value + before, length - frame);
}

static int read_header(const struct config *config, const struct template_config *template,
                       const json_t *rules, const char *host, const char *name,
                       struct strings *secrets, struct wb_error *err) {
    const char *value = "";
    if (field_text(headers_for(rules, host), name, &value, err) < 0)
        return -1;
    for (char **each = template->credentials.items; each && *each; each++) {
        const struct credential_config *credential = config_credential(config, *each);
        AUTO_SECRET char *secret = does_just_that(credential, rules, host, name, value)
                                       ? secret_in(credential->value, value)
                                       : NULL;
        if (secret && secret_check(secret, err) < 0)
            return -1;
        if (secret && !strings_value(secrets, *each))
            strings_push(secrets, xasprintf("%s=%s", *each, secret));
        if (secret)
            return 0;
    }
    return wb_fail(err, WB_INVALID,
                   "the header %.100s needs a credential in templates.%s.credentials that has this "
                   "header, a value of this form, and no hosts but those that the rules give it to",
                   name, template->name);
}

static int read_rules(const struct config *config, const struct template_config *template,
                      json_t *rules, struct strings *secrets, struct wb_error *err) {
    if (rules && (!json_is_object(rules) || json_object_size(rules) > MAX_RULES))
        return wb_fail(err, WB_INVALID, "rules: it must be an object of at most %d hosts",
                       MAX_RULES);
    const char *host, *name;
    const json_t *list, *value;
    json_object_foreach(rules, host, list) {
        json_t *headers = headers_for(rules, host);
        if (!json_is_array(list) || json_array_size(list) > 1 ||
            json_object_size(headers) > MAX_HEADERS)
            return wb_fail(err, WB_INVALID, "rules.%.255s: give one rule, with at most %d headers",
                           host, MAX_HEADERS);
        json_object_foreach(headers, name, value)
            if (read_header(config, template, rules, host, name, secrets, err) < 0)
                return wb_explain(err, "rules.%.100s", host);
    }
    return 0;
}

static int check_offered(const json_t *network, struct wb_error *err) {
    for (const char *const *name = NAMES("egressProxy", "dnsServers", "httpsPorts"); *name; name++)
        if (field(network, *name) && !field_is_none(network, *name))
            return wb_fail(err, WB_UNSUPPORTED, "warmbox does not offer %s", *name);
    if (!network)
        return 0;
    return fields_check((json_t *)network,
                        NAMES("allowOut", "denyOut", "rules", "allow_internet_access",
                              "allowPublicTraffic", "maskRequestHost", "egressProxy", "dnsServers",
                              "httpsPorts"),
                        err);
}

int e2b_read_network(const struct config *config, const char *template, const json_t *body,
                     const json_t *network, struct claim_request *request, struct wb_error *err) {
    const struct template_config *bounds = config_template(config, template);
    bool online = true;
    if (!bounds)
        return wb_fail(err, WB_CONFLICT, "the config no longer has the template \"%s\"", template);
    if (field_flag(body, "allow_internet_access", &online, err) < 0)
        return -1;
    if (check_offered(network, err) < 0 ||
        read_egress(bounds, network, online, &request->gates, err) < 0 ||
        read_rules(config, bounds, field(network, "rules"), &request->secrets, err) < 0)
        return wb_explain(err, "network");
    if (!request->gates.has_egress)
        allowlist_done(&request->gates.egress);
    request->has_secrets = request->secrets.count > 0;
    return 0;
}

void e2b_describe_network(json_t *detail, const struct config *config,
                          const struct session_record *record) {
    const struct template_config *template = config_template(config, record->template);
    const struct gate_request *gates = &record->requested_gates;
    const struct allowlist *list =
        gates->has_egress || !template ? &gates->egress : &template->egress;
    json_auto_t *seen = json_object();
    json_t *hosts = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const char *host = list->rules[i].pattern.host;
        if (!json_object_get(seen, host))
            json_array_append_new(hosts, json_string(text_equal(host, "*") ? ALL_TRAFFIC : host));
        json_object_set_new(seen, host, json_true());
    }
    json_object_set_new(detail, "allowInternetAccess", json_boolean(list->count > 0));
    json_object_set_new(detail, "network",
                        json_pack("{so s[s] sb ss*}", "allowOut", hosts, "denyOut", ALL_TRAFFIC,
                                  "allowPublicTraffic", e2b_note_of(record, NOTE_PUBLIC) != NULL,
                                  "maskRequestHost", e2b_note_of(record, NOTE_HOST_MASK)));
}
