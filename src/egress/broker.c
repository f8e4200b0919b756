/* broker.c: which credentials go with a request, and what must not come back. */
#include <openssl/evp.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "config/secret.h"
#include "egress/private.h"

#define MARK "{secret}"

/* A name goes before any wildcard, a longer wildcard before a shorter, and then a port before none.
 */
static size_t rank_of(const struct pattern *pattern, const struct place *place) {
    bool exact = strcmp(pattern->host, place->host) == 0;
    return 2 * (exact ? HOST_SIZE : strlen(pattern->host)) + (pattern->port != PORTS_ANY) + 1;
}

/* How closely a credential is meant for the place; 0 if it is not. */
static size_t closeness(const struct credential_config *credential, const struct place *place) {
    size_t best = 0;
    for (size_t i = 0; i < credential->host_count; i++)
        if (pattern_matches(&credential->hosts[i], place))
            best = MAX(best, rank_of(&credential->hosts[i], place));
    return best;
}

/* On any port: what a server was told on one, it can repeat on another. */
static bool knows_host(const struct credential_config *credential, const struct place *place) {
    for (size_t i = 0; i < credential->host_count; i++)
        if (pattern_matches(&(struct pattern){ credential->hosts[i].host, PORTS_ANY }, place))
            return true;
    return false;
}

static bool is_sent(struct gate *gate, const struct credential_config *credential,
                    const struct place *place) {
    if (closeness(credential, place) == 0)
        return false;
    AUTO_SECRET char *secret = gate->keeper->secret(gate->data, credential);
    return secret;
}

bool broker_has_secret(struct gate *gate, const struct place *place) {
    const struct config *config = gate->egress->config;
    for (size_t i = 0; i < config->credential_count; i++)
        if (is_sent(gate, &config->credentials[i], place))
            return true;
    return false;
}

/* These two allocate once, so that no copy is left to cleanse. */

static char *fill_in(const char *form, const char *secret) {
    size_t marks = 0;
    for (const char *at = form; (at = strstr(at, MARK)); at += strlen(MARK))
        marks++;
    char *value = xcalloc(strlen(form) + marks * strlen(secret) + 1, 1), *out = value;
    for (const char *mark; (mark = strstr(form, MARK)); form = mark + strlen(MARK))
        out = stpcpy(mempcpy(out, form, (size_t)(mark - form)), secret);
    (void)stpcpy(out, form);
    return value;
}

static char *encode_basic(const char *user, const char *secret) {
    size_t size = strlen(user) + 1 + strlen(secret);
    char *pair = xcalloc(size + 1, 1), *encoded = xcalloc((size + 2) / 3 * 4 + 1, 1);
    (void)stpcpy(stpcpy(stpcpy(pair, user), ":"), secret);
    (void)EVP_EncodeBlock((unsigned char *)encoded, (unsigned char *)pair, (int)size);
    secret_free(pair);
    return encoded;
}

/* Gives the header's value, and has the mask hide each form of the secret in it. */
static char *value_of(const struct credential_config *credential, const char *secret,
                      struct mask *mask) {
    mask_add(mask, secret);
    if (!credential->basic_user)
        return fill_in(credential->value, secret);
    AUTO_SECRET char *encoded = encode_basic(credential->basic_user, secret);
    char *value = fill_in("Basic " MARK, encoded);
    mask_add(mask, encoded);
    char *padding = strchr(encoded, '=');
    if (padding) {
        *padding = '\0';
        mask_add(mask, encoded);
    }
    return value;
}

struct candidate {
    const struct credential_config *credential;
    size_t closeness;
    char *value;
};

static int closest_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->closeness != b->closeness)
        return a->closeness > b->closeness ? -1 : 1;
    return strcmp(a->credential->name, b->credential->name);
}

/* Takes its value. */
static void grant_offer(struct grant *grant, const struct candidate *candidate) {
    const struct credential_config *credential = candidate->credential;
    if (candidate->closeness == 0 || fields_find(&grant->fields, credential->header)) {
        secret_free(candidate->value);
        return;
    }
    strings_push(&grant->names, xstrdup(credential->name));
    strings_push(&grant->fields, xstrdup(credential->header));
    strings_push(&grant->fields, candidate->value);
}

void grant_init(struct grant *grant, struct gate *gate, const struct route *route) {
    const struct config *config = gate->egress->config;
    AUTO_FREE struct candidate *candidates =
        xcalloc(config->credential_count + 1, sizeof *candidates);
    size_t count = 0;
    for (size_t i = 0; i < config->credential_count; i++) {
        const struct credential_config *credential = &config->credentials[i];
        if (!knows_host(credential, &route->place))
            continue;
        AUTO_SECRET char *secret = gate->keeper->secret(gate->data, credential);
        if (!secret)
            continue;
        candidates[count++] = (struct candidate){
            .credential = credential,
            .closeness = route->secure ? closeness(credential, &route->place) : 0,
            .value = value_of(credential, secret, &grant->mask),
        };
    }
    qsort(candidates, count, sizeof *candidates, closest_first);
    for (size_t i = 0; i < count; i++)
        grant_offer(grant, &candidates[i]);
}

void grant_done(struct grant *grant) {
    for (size_t i = 0; i < grant->fields.count; i++)
        explicit_bzero(grant->fields.items[i], strlen(grant->fields.items[i]));
    strings_done(&grant->fields);
    strings_done(&grant->names);
    mask_done(&grant->mask);
}

int grant_review(const struct grant *grant, struct gate *gate, const struct place *place,
                 struct wb_error *err) {
    for (size_t i = 0; i < grant->names.count; i++) {
        const char *name = grant->names.items[i];
        const struct credential_config *credential = config_credential(gate->egress->config, name);
        if (!credential || !is_sent(gate, credential, place))
            return wb_fail(err, WB_FORBIDDEN, "the credential %s was withdrawn from %s", name,
                           place_format(place).text);
    }
    return 0;
}
