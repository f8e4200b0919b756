/* The table of issued tokens, and who a token stands for. */
#include <assert.h>
#include <openssl/sha.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "loop/json.h"
#include "loop/log.h"
#include "tenants/private.h"

#define TOKEN_FIELD "token:"
#define MAX_REVOKED 100000

const char *const token_role_names[] = { [ROLE_VIEWER] = "viewer", [ROLE_MEMBER] = "member", NULL };

void token_hash(char hash[TOKEN_HASH_SIZE], const char *secret) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    text_hex(hash, SHA256((const unsigned char *)secret, strlen(secret), digest), sizeof digest);
}

char *token_encode(const struct token *token) {
    json_auto_t *object = json_pack("{ss ss ss ss* sI}", "id", token->id, "sha256", token->hash,
                                    "role", token_role_names[token->role], "name", token->name,
                                    "created_at", (json_int_t)token->created_at);
    return json_dumps(object, JSON_COMPACT);
}

/* NULL if it is unreadable. */
static struct token *token_decode(const char *encoded) {
    json_auto_t *object = json_loads(encoded, 0, NULL);
    const char *id, *hash, *role, *name = NULL;
    json_int_t created_at;
    if (json_unpack(object, "{ss ss ss s?s sI}", "id", &id, "sha256", &hash, "role", &role, "name",
                    &name, "created_at", &created_at) < 0)
        return NULL;
    struct token *token = NEW(struct token);
    TEXT_COPY(token->id, id);
    TEXT_COPY(token->hash, hash);
    token->role = text_equal(role, token_role_names[ROLE_MEMBER]) ? ROLE_MEMBER : ROLE_VIEWER;
    token->name = name ? xstrdup(name) : NULL;
    token->created_at = (uint64_t)created_at;
    return token;
}

static void token_free(struct token *token) {
    if (token)
        free(token->name);
    free(token);
}

static json_t *token_show(const char *tenant, const struct token *token) {
    return json_pack("{ss so ss so so}", "id", token->id, "tenant", json_text(tenant), "role",
                     token_role_names[token->role], "name", json_text(token->name), "created_at",
                     json_time(token->created_at));
}

json_t *token_show_encoded(const char *tenant, const char *encoded) {
    struct token *token = token_decode(encoded);
    json_t *shown = token ? token_show(tenant, token) : NULL;
    token_free(token);
    return shown;
}

static struct token *token_find(struct token *table, const char *hash) {
    struct token *token;
    HASH_FIND_STR(table, hash, token);
    return token;
}

static void withdraw(struct tenants *tenants, struct token *token) {
    assert(tenants->issued);
    DL_DELETE(token->tenant->tokens, token);
    HASH_DEL(tenants->issued, token);
    token->tenant = NULL;
}

static void forget_oldest_revoked(struct tenants *tenants) {
    struct token *oldest = tenants->revoked;
    HASH_DEL(tenants->revoked, oldest);
    token_free(oldest);
}

static void note_revoked(struct tenants *tenants, struct token *token) {
    withdraw(tenants, token);
    if (HASH_COUNT(tenants->revoked) == MAX_REVOKED)
        forget_oldest_revoked(tenants);
    HASH_ADD_STR(tenants->revoked, hash, token);
}

static void on_revoked_again(void *unused, const struct tenants_result *result) {
    (void)unused;
    if (result->error.code)
        log_warn("a revoked token stays in Redis for now", "error", result->error.message);
}

static int by_age(const struct token *a, const struct token *b) {
    return (a->created_at > b->created_at) - (a->created_at < b->created_at);
}

/* Takes `token`. */
static void admit(struct tenants *tenants, struct tenant *tenant, struct token *token) {
    if (token_find(tenants->revoked, token->hash)) {
        log_warn("Redis has gone back in time, so a token is revoked again", "token", token->id);
        tenants_revoke(tenants, tenant->id, token->id, on_revoked_again, NULL);
    } else if (!token_find(tenants->issued, token->hash)) {
        token->tenant = tenant;
        DL_APPEND(tenant->tokens, token);
        HASH_ADD_STR(tenants->issued, hash, token);
        return;
    }
    token_free(token);
}

void tokens_replace(struct tenants *tenants, struct tenant *tenant, json_t *fields) {
    struct token *token, *next;
    DL_FOREACH_SAFE(tenant->tokens, token, next) {
        AUTO_FREE char *name = xasprintf(TOKEN_FIELD "%s", token->id);
        if (json_object_del(fields, name) < 0)
            note_revoked(tenants, token);
    }
    const char *name;
    const json_t *value;
    json_object_foreach(fields, name, value)
        if (text_starts(name, TOKEN_FIELD) && (token = token_decode(json_string_value(value))))
            admit(tenants, tenant, token);
    DL_SORT(tenant->tokens, by_age);
}

void tokens_forget(struct tenants *tenants, struct tenant *tenant) {
    struct token *token, *next;
    DL_FOREACH_SAFE(tenant->tokens, token, next) {
        withdraw(tenants, token);
        token_free(token);
    }
}

void tokens_forget_revoked(struct tenants *tenants) {
    while (tenants->revoked)
        forget_oldest_revoked(tenants);
}

static bool identify(const struct tenants *tenants, const char *hash, struct caller *caller) {
    const struct tenant *tenant;
    HASH_FIND(by_token, tenants->by_config_token, hash, strlen(hash), tenant);
    const struct token *token = tenant ? NULL : token_find(tenants->issued, hash);
    if (token)
        tenant = token->tenant;
    if (!tenant || (*tenant->id && !tenant_terms(tenant)))
        return false;
    *caller = (struct caller){ .role = token ? token->role : ROLE_MEMBER };
    TEXT_COPY(caller->tenant, tenant->id);
    TEXT_COPY(caller->token_id, token ? token->id : "config");
    TEXT_COPY(caller->token_hash, hash);
    return true;
}

/* Only hashes are compared, so the time that it takes says nothing about any token. */
int tenants_authenticate(const struct tenants *tenants, const char *token, struct caller *caller,
                         struct wb_error *err) {
    char hash[TOKEN_HASH_SIZE];
    token_hash(hash, token);
    return identify(tenants, hash, caller)
               ? 0
               : wb_fail(err, WB_UNAUTHORIZED, "the token is not valid");
}

bool tenants_still_trust(const struct tenants *tenants, const struct caller *caller) {
    struct caller now;
    return caller->role == ROLE_ADMIN ||
           (identify(tenants, caller->token_hash, &now) && text_equal(now.tenant, caller->tenant));
}

json_t *tenants_tokens(const struct tenants *tenants, const char *id) {
    const struct tenant *tenant = tenant_lookup(tenants, id);
    if (*id && !tenant_terms(tenant))
        return NULL;
    json_t *list = json_array();
    for (const struct token *token = tenant ? tenant->tokens : NULL; token; token = token->next)
        json_array_append_new(list, token_show(id, token));
    return list;
}
