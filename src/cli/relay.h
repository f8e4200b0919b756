/* relay.h: runs a command in a session as if it were this process. */
#pragma once

#include <jansson.h>

#include "cli/lease.h"
#include "http/client.h"

struct relay_options {
    const char *session;
    json_t *request; /* for POST S/exec; the relay adds to it */
    bool pass_input;
    /* The command gets a terminal like the one on standard input. A signal then hangs up on it, and
     * is not passed on. */
    bool on_terminal;
    int signal_fd;           /* from signals_hold or signals_hold_all */
    struct cli_lease *lease; /* renewed meanwhile; may be NULL */
};

/* Passes on input, output and signals until the command ends, and returns its exit status. If the
 * relay has to give up, it kills the command, or leaves that to the end of the lease. */
int relay_run(struct http_client *client, const struct relay_options *options,
              struct wb_error *err);
