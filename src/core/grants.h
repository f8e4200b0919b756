/* grants.h: what a session may reach, from what it asks for and what its template allows.
 *
 * Only the request is stored. It is held against the template at each use, so whatever a reload
 * takes away is gone at once. */
#pragma once

#include "allow/allowlist.h"

/* What is not given is inherited. */
struct gate_request {
    bool has_egress, has_credentials;
    struct allowlist egress;
    struct strings credentials;
};

void gate_request_done(struct gate_request *request);
struct gate_request gate_request_copy(const struct gate_request *request);
/* Refuses a new request that asks for more than the template has. */
int gate_request_check(const struct gate_request *request, const struct allowlist *egress,
                       const struct strings *credentials, struct wb_error *err);
/* `credentials` are the template's. */
bool gate_request_holds(const struct gate_request *request, const struct strings *credentials,
                        const char *credential);

/* Host paths. */
struct scope {
    struct strings read, write;
};

void scope_done(struct scope *scope);
struct scope scope_copy(const struct scope *scope);
/* A path on which a sandbox that was built with `held` may do more than `allowed` says, or NULL. */
const char *scope_excess(const struct scope *held, const struct scope *allowed);
