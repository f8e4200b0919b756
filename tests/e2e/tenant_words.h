/* tenant_words.h: more words, for the tests of tenants, tokens and quotas. */
#pragma once

#include "states.h"

/* Makes or replaces a tenant, and gives the Tenant. */
const json_t *put_tenant(const char *id, const char *json);
/* Gives the Token. The tenant "" has the viewers of everything. */
const json_t *issue_token(const char *tenant, const char *role);
/* Makes a tenant, and gives a member's token. */
const char *new_member(const char *id, const char *json);
/* The admin creates it, and so learns its agent's pid. */
const struct session *create_for(const char *tenant);

#define BEGIN_AS(token, ...) begin_as(token, &(struct request){ __VA_ARGS__ })
struct call *begin_as(const char *token, const struct request *request);
struct call *api_as(const char *token, const char *method, const char *path, const char *json);
const json_t *get_as(const char *token, const char *path);
void expect_valid(const char *token);
void expect_invalid(const char *token);

/* Every operation of the OpenAPI document whose path starts so, as {method, path, body}. A path's
 * first id is `id`, and any other is well formed. */
const json_t *operations_under(const char *prefix, const char *id);
struct call *operate_as(const char *token, const json_t *operation);
