/* daemon_state.h: the state folder, which one process owns at a time. */
#pragma once

#include "config/config.h"

struct daemon_state {
    int folder, lock;
    char *deployment, *node, *token;
};

/* Makes and locks the folder, and reads what it keeps, writing that at the first start. Release
 * `state` even after a failure. */
int daemon_state_open(struct daemon_state *state, const struct config *config,
                      struct wb_error *err);
void daemon_state_done(struct daemon_state *state);

/* Tells clients on this host where the daemon listens; NULL takes that back. */
int daemon_state_publish(const struct daemon_state *state, const char *url, struct wb_error *err);
