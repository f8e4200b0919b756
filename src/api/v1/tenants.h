/* tenants.h: the handlers for tenants and their tokens.
 *
 * `call->name` is the path's tenant, or "" for the viewers of everything. `call->part_id` is a
 * token's id, or "" for all. Only the admin may reach any but the two that get and list tenants. */
#pragma once

#include "api/call.h"

call_step v1_put_tenant, v1_get_tenant, v1_list_tenants, v1_delete_tenant;
call_step v1_issue_token, v1_list_tokens, v1_revoke_token;
