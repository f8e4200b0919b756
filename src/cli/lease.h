/* lease.h: a session that outlives this process only briefly, however the process dies. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "http/client.h"

struct cli_lease {
    char *id;
    uint64_t renew_at_ms;   /* on the steady clock, like the next; NEVER once it is no use */
    uint64_t last_until_ms; /* where the session's lifetime ends */
};

/* Claims a session with a short `expires_in`, which it sets in `request`. */
int lease_claim(struct cli_lease *lease, struct http_client *client, json_t *request,
                struct wb_error *err);
/* How long until `renew_at_ms`, as a timeout for poll. */
int lease_wait_ms(const struct cli_lease *lease);
/* Does nothing before `renew_at_ms`. A failure is left for the next renewal to mend. */
void lease_renew(struct cli_lease *lease, struct http_client *client);
/* Deletes the session, and frees the lease's contents. */
int lease_end(struct cli_lease *lease, struct http_client *client, struct wb_error *err);
