/* daemon_state.h: the state folder, which one process owns at a time. */
#pragma once

#include "config/config.h"

struct daemon_state {
    int folder, lock;
    char *deployment, *token;
    char *node, *former_node; /* they differ when the config renames the node */
};

/* Makes and locks the folder, and reads what it keeps, writing that at the first start. Release
 * `state` even after a failure. */
int daemon_state_open(struct daemon_state *state, const struct config *config,
                      struct wb_error *err);
void daemon_state_done(struct daemon_state *state);

/* Once the engine has accepted the name. */
int daemon_state_keep_node(const struct daemon_state *state, struct wb_error *err);
/* Tells clients on this host where the daemon listens; NULL takes that back. */
int daemon_state_publish(const struct daemon_state *state, const char *url, struct wb_error *err);
