/* rig.h: the tenants of two daemons on one real Redis, with each call driven to its end. */
#pragma once

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "tenants/tenants.h"

extern struct redis *redis;
extern struct tenants *here, *there;

void rig_begin(void);
void rig_end(void);
/* Runs redis-cli. The answer lasts until the next call. */
const char *ask(const char *arguments);
void turn(void);
/* Returns once it has caught up. */
void refresh(struct tenants *tenants);
/* Returns once there is a new connection. */
void reconnect(void);
/* Gives `here` a config with only this tenant, or with none for NULL. `token` may be NULL. */
void configure(const char *id, const char *token);

/* Pass `note` as `done`, then await it. That gives the error's message, or the page's ids. */
tenants_done note;
const char *await(void);

struct tenant_config unlimited(const char *id);
const char *put(struct tenant_config tenant);
/* Makes the tenants many-0 and so on, without waiting for each. */
void put_many(size_t count);
void erase(const char *id);

struct issued {
    char id[TOKEN_ID_SIZE], secret[65];
};

const char *try_issue(const char *tenant);
struct issued issue(const char *tenant, enum role role);
const char *revoke_token(const char *tenant, const char *token_id);
/* "ROLE of TENANT", or "nobody". */
const char *who(const struct tenants *tenants, const char *secret);
