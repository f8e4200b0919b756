/* tenants.h: who may call, and within what. docs/tenants.md gives the rules.
 *
 * Tenants come from the config or from Redis. All are kept in memory, so a request's token costs no
 * round trip, and works while Redis is down. */
#pragma once

#include <uv.h>

#include "config/config.h"
#include "store/redis.h"

/* It owns the admin's sessions unless they name another, and always exists. */
#define DEFAULT_TENANT "default"
#define TOKEN_ID_SIZE 32

enum role { ROLE_VIEWER, ROLE_MEMBER, ROLE_ADMIN };

struct caller {
    enum role role;
    char tenant[CONFIG_NAME_SIZE]; /* "" for the admin, and for a viewer of everything */
    char token_id[TOKEN_ID_SIZE];  /* for the audit: "admin", "config", or an issued token's */
    char token_hash[65];
};

struct tenants;

/* Runs the loop until all are loaded. It points into `config` until it is given the next one. */
struct tenants *tenants_open(uv_loop_t *loop, struct redis *redis, const struct config *config,
                             struct wb_error *err);
void tenants_configure(struct tenants *tenants, const struct config *config);
/* Catches up with Redis: after an outage, and now and then for what other daemons have changed. */
void tenants_refresh(struct tenants *tenants);
/* After the connection to Redis is closed. Accepts NULL. */
void tenants_free(struct tenants *tenants);

/* Knows every token but the admin's. */
int tenants_authenticate(const struct tenants *tenants, const char *token, struct caller *caller,
                         struct wb_error *err);
/* False once the token has been revoked. True for the admin. */
bool tenants_still_trust(const struct tenants *tenants, const struct caller *caller);
/* Counts a request against its tenant's `max_rate`. WB_QUOTA comes with the time to wait. */
int tenants_take_turn(struct tenants *tenants, const struct caller *caller, uint64_t steady_ms,
                      struct wb_error *err);

/* NULL if there is none, or it is being deleted. Good until the caller returns to the loop. */
const struct tenant_config *tenants_find(const struct tenants *tenants, const char *id);
bool tenant_may_use(const struct tenant_config *tenant, const char *template);
