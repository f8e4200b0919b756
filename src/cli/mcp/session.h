/* session.h: the one session that the tools work in. Their threads share it. */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

#include "cli/lease.h"

struct mcp_session {
    const char *id; /* of a session that was given; otherwise NULL until it is claimed */
    json_t *claim;  /* the request for that claim, if there is to be one */
    int stop_fd;    /* ends the renewals, and must be readable before `mcp_session_end` */
    _Atomic uint64_t generation; /* the newest that a tool has seen; 0 if none */

    pthread_mutex_t claiming; /* private from here */
    struct cli_lease lease;
    struct http_client *renewer;
    pthread_t thread;
};

/* Its id. The first caller claims it through `client`, and the others wait for that. */
const char *mcp_session_open(struct mcp_session *session, struct http_client *client,
                             struct wb_error *err);
/* True, once, for a generation that is newer than those seen so far. */
bool mcp_session_has_moved_on(struct mcp_session *session, uint64_t generation);
/* Deletes it, if it was claimed. No tool may be running. */
int mcp_session_end(struct mcp_session *session, struct wb_error *err);
